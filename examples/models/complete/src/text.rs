//! Turns a prompt into tokens, through the model's chat template if it has one.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, context};
use model_files::{Settings, Source, unsupported};
use serde_json::Value;
use tokenizers::{EncodeOptions, Tokenizer};

use crate::spellings::Spellings;
use crate::vocabulary::gguf_tokenizer;

pub struct Text {
    tokenizer: Tokenizer,
    /// The chat template, and the file that it came from.
    template: Option<(String, PathBuf)>,
    start: Option<u32>,
    /// Whether raw text must begin with `start`, where the tokenizer does not see to that.
    adds_start: bool,
    /// The tokens that end a reply. Templates write the first.
    ends: Vec<u32>,
}

impl Text {
    pub(crate) fn from_gguf(settings: &Settings) -> Result<Self> {
        let mut ends = Vec::new();
        for key in ["tokenizer.ggml.eos_token_id", "tokenizer.ggml.eot_token_id"] {
            ends.extend(settings.optional::<u32>(key)?);
        }
        let is_llama = settings.get::<&str>("tokenizer.ggml.model")? == "llama"
            || settings.optional("tokenizer.ggml.pre")? == Some("llama-bpe");
        Ok(Self {
            tokenizer: gguf_tokenizer(settings)?,
            template: settings.optional("tokenizer.chat_template")?.map(|template| (template, settings.path.clone())),
            start: settings.optional("tokenizer.ggml.bos_token_id")?,
            adds_start: settings.optional("tokenizer.ggml.add_bos_token")?.unwrap_or(is_llama),
            ends,
        })
    }

    pub(crate) fn from_folder(source: &Source, config: &Settings) -> Result<Self> {
        let mut template = None;
        if let Some(settings) = source.optional_settings("tokenizer_config.json")?
            && let Some(Value::String(text)) = settings.optional("chat_template")?
        {
            template = Some((text, settings.path));
        } else if let Some(path) = source.find("chat_template.jinja")? {
            let text = std::fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
            template = Some((text, path));
        }
        let ends = match config.optional("eos_token_id")? {
            Some(Value::Array(_)) => config.get("eos_token_id")?,
            _ => Vec::from_iter(config.optional::<u32>("eos_token_id")?),
        };
        Ok(Self {
            tokenizer: source.tokenizer()?,
            template,
            start: config.optional("bos_token_id")?,
            adds_start: false,
            ends,
        })
    }

    /// The tokens of `text` as the beginning of a document.
    pub fn encode_raw(&self, text: &str) -> Result<Vec<u32>> {
        let start = self.start.filter(|_| self.adds_start);
        Ok(start.into_iter().chain(self.encode(text, EncodeOptions::default())?).collect())
    }

    /// The tokens of a chat in which the user has said `message`. A model without a template gets the raw text.
    pub fn encode_chat(&self, message: &str) -> Result<Vec<u32>> {
        let Some((template, path)) = &self.template else { return self.encode_raw(message) };
        let spelling =
            |token: Option<u32>| token.and_then(|token| self.tokenizer.id_to_token(token)).unwrap_or_default();
        let variables = context! {
            messages => vec![context! { role => "user", content => message }],
            add_generation_prompt => true,
            bos_token => spelling(self.start),
            eos_token => spelling(self.ends.first().copied()),
        };
        // Templates are written for the settings that Transformers uses.
        let mut environment = Environment::new();
        environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        let chat = environment.render_str(template, variables).map_err(|error| {
            unsupported(path, format!("its chat template fails with {error}"), "write out the chat, and pass --raw")
        })?;
        self.encode(&chat, EncodeOptions::no_specials())
    }

    fn encode(&self, text: &str, options: EncodeOptions) -> Result<Vec<u32>> {
        let encodings = self.tokenizer.encode(text, &options.without_padding().without_truncation()).wait();
        Ok(encodings.map_err(|error| anyhow!("cannot tokenize the prompt: {error}"))?[0].ids().to_vec())
    }

    /// Keeps only what printing needs, which leaves the tokenizer's memory to the weights.
    pub fn into_spellings(self) -> Spellings {
        Spellings::new(&self.tokenizer, self.ends)
    }
}
