//! Answers the macro: lifts each loop kernel of the crate that rustc is compiling, and generates its code.

mod answer;
mod compilation;
mod generate;
mod kept;
mod libraries;
#[cfg(feature = "cuda")]
mod twin;

use std::collections::HashMap;
use std::io;

use tune_base::replay::Rustc;
use tune_base::wire::Wire;
use tune_core::{Error, Result};
use tune_syntax::loops::Request;

use self::answer::{Answer, Draft};
use self::compilation::Compilation;
use self::generate::Modules;
use self::libraries::Libraries;

pub use self::libraries::remove_unused;

/// Serves one rustc, until that ends.
pub fn serve() -> Result<()> {
    // SAFETY: Cargo opened the descriptors that it names, and the client refuses any that is no longer a pipe.
    let slots = unsafe { jobserver::Client::from_env_ext(true) }.client.ok();
    let (mut input, mut output) = (io::stdin().lock(), io::stdout().lock());
    let Some(rustc) = Rustc::receive(&mut input) else { return Ok(()) };
    let (libraries, compilation) = (Libraries::open(&rustc, slots), Compilation::new(rustc));
    let (modules, namesakes) = (Modules::new(&compilation), Default::default());
    let draft = |request: Request| {
        let answer = Answer { modules: &modules, libraries: libraries.as_ref(), request, namesakes: &namesakes };
        #[cfg(feature = "cuda")]
        if answer.request.is_twin {
            return Draft::of(twin::reply(&answer), answer);
        }
        answer.draft()
    };

    let mut ready = HashMap::new();
    while let Some(request) = Request::receive(&mut input) {
        let key = request.encode();
        if !ready.contains_key(&key) {
            // rustc asks for one kernel at a time. Answering all now lets their libraries compile side by side.
            let mut drafts = vec![(key.clone(), draft(request))];
            let others = compilation.take_requests().into_iter().map(|other| (other.encode(), other));
            drafts.extend(
                others
                    .filter(|other| other.0 != key && !ready.contains_key(&other.0))
                    .map(|(key, other)| (key, draft(other))),
            );
            ready.extend(drafts.into_iter().map(|(key, draft)| (key, Draft::finish(draft))));
        }
        ready[&key].send(&mut output).map_err(|cause| Error::new(format!("cannot answer the macro: {cause}")))?;
    }
    Ok(())
}
