//! Turns bytes of any format into events and threads, for topics, files and HTTP alike.
//!
//! JSON and tables both become [`Fields`], from which every value is read by the same rules.

pub mod archive;
mod decode;
mod deletion;
mod envelope;
mod fields;
mod input;
mod labels;
mod names;
mod platform;
mod records;
mod source;
mod spelling;
mod table;
mod thread;
mod threads_file;
mod time;
mod value;
mod warning;
pub mod web;

pub use decode::{Decoded, decode, decode_warning};
pub use fields::{Fields, Misread};
pub use input::{BadLines, Input, Reporter, SomeLinesRefused};
pub use labels::{Labels, require_both_labels};
pub use platform::{Delivery, Forums, Platform, is_signed};
pub use source::{Source, Sources, Unread};
pub use spelling::Probability;
pub use table::Table;
pub use thread::{Answers, Needs, parse_thread};
pub use threads_file::{Row, ThreadsFile, read_threads};
pub use warning::{Warning, log_once};
