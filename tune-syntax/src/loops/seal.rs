//! Ties a reply of the engine to all that it was made from, so that a later compilation can use it without lifting.

use tune_base::digest;
use tune_base::ir_digest::Subject;
use tune_base::wire::Wire;

use super::protocol::{Reply, Request};

/// One kernel in the compilation that is under way.
pub struct Seal<'a> {
    pub request: &'a Request,
    /// Tells the engine that generates the code from any other.
    pub generator: &'a str,
    /// Gives a digest of the kernel's LLVM IR.
    pub ir_digest: &'a dyn Fn(Subject) -> Option<String>,
}

impl Seal<'_> {
    fn of(&self, reply: &Reply) -> Option<String> {
        let Request { attribute, tokens, briefs, .. } = self.request;
        let mut inputs = [self.generator, attribute, tokens, &briefs.encode(), &reply.encode()].join("\n");
        inputs += &(self.ir_digest)(Subject::Probes)?;
        if let Some(region) = reply.code.iter().find(|code| code.region.is_some()) {
            let has_words = region.parts.len() > 1;
            inputs += &(self.ir_digest)(if has_words { Subject::RegionsAndLines } else { Subject::Regions })?;
        }
        Some(digest(&inputs))
    }

    /// The text to keep. A message names lines, which the seal does not cover, so a reply with one is not kept.
    pub fn close(&self, reply: &Reply) -> Option<String> {
        if !reply.warnings.is_empty() || reply.error.is_some() {
            return None;
        }
        Some(format!("{}\n{}", self.of(reply)?, reply.encode()))
    }

    /// The reply in a text from [`Self::close`], if the engine would give it again.
    pub fn open(&self, text: &str) -> Option<Reply> {
        let (seal, reply) = text.split_once('\n')?;
        let reply = Reply::decode(reply)?;
        (self.of(&reply)? == seal).then_some(reply)
    }
}
