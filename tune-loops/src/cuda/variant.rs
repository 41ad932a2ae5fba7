//! A form with a schedule for each of its launches, and how records spell that.

use tune_core::Config;

use super::form::Form;
use super::schedule::Schedule;
use crate::schedule::FORM;

#[derive(Clone)]
pub struct Variant<'a> {
    pub form: &'a Form,
    pub schedules: Vec<Schedule>,
}

/// What the knobs of a launch start with: the form's name, and the launch's number if there are several.
pub fn prefix(form: &Form, launch: usize) -> String {
    if form.launches.len() == 1 { format!("{}.", form.name) } else { format!("{}.{}.", form.name, launch + 1) }
}

impl<'a> Variant<'a> {
    pub fn plain(form: &'a Form) -> Self {
        Self { form, schedules: vec![Schedule::PLAIN; form.launches.len()] }
    }

    /// A legal one, or why `config` is none.
    pub fn read(config: &Config, forms: &'a [Form]) -> Result<Self, String> {
        if config.is_empty() {
            return Ok(Self::plain(&forms[0]));
        }
        let mut rest = config.clone();
        let name = rest.remove(FORM).ok_or("`form` is missing")?;
        let form = forms.iter().find(|form| Some(&*form.name) == name.as_word());
        let variant = Self::take(&mut rest, form.ok_or_else(|| format!("there is no form `{name}`"))?)?;
        if let Some(unknown) = rest.keys().next() {
            return Err(format!("there is no knob `{unknown}`"));
        }
        variant.check()?;
        Ok(variant)
    }

    /// Takes the knobs of `form` out of `config`.
    pub fn take(config: &mut Config, form: &'a Form) -> Result<Self, String> {
        let take = |number: usize| {
            let work = &form.launches[number].work;
            Schedule::take(config, &prefix(form, number), work).map(|schedule| schedule.effective(work))
        };
        Ok(Self { form, schedules: (0..form.launches.len()).map(take).collect::<Result<_, _>>()? })
    }

    pub fn check(&self) -> Result<(), &'static str> {
        self.schedules.iter().zip(&self.form.launches).try_for_each(|(schedule, launch)| schedule.check(&launch.work))
    }

    pub fn config(&self) -> Config {
        let mut config = Config::from([(FORM.to_owned(), self.form.name.as_str().into())]);
        for (number, (schedule, launch)) in self.schedules.iter().zip(&self.form.launches).enumerate() {
            schedule.put(&mut config, &prefix(self.form, number), &launch.work);
        }
        config
    }
}
