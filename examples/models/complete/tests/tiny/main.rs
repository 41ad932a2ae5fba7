//! Tests on tiny seeded models, which they write themselves.

mod damaged;
mod files;
mod formats;
mod logits;
mod reference;
mod text;
