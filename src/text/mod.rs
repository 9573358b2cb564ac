//! From a post's text to hashed features.

mod distinct;
mod features;
mod html;
mod markup;
mod tokens;

pub use distinct::{sort_distinct, with_distinct};
pub use features::{BUCKETS, Bucket, Features, Named, Zone};
pub use markup::Plain;
