//! From a post's text to hashed features.

mod features;
mod markup;
mod tokens;

pub use features::{BUCKETS, Bucket, Features, Zone};
pub use markup::Plain;
