//! From a post's text to hashed features.

mod features;
mod form;
mod html;
mod markup;
mod own_words;
mod reader;
mod signature;
mod stray;
mod tokens;
mod version_1;

pub use features::{BUCKETS, Bucket, Features, Named, Zone};
pub use markup::Plain;
