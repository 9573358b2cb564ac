//! From a post's text to hashed features.

mod features;
mod html;
mod markup;
mod tokens;

pub use features::{BUCKETS, Bucket, Features, Named, Zone};
pub use markup::Plain;
