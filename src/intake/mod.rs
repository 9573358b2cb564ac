//! Turns bytes of any format into events and threads, for topics, files and HTTP alike.

pub mod archive;
mod cells;
mod decode;
mod input;
pub mod table;
mod threads_file;

pub use decode::{Decoded, decode};
pub use input::{BadLines, Input, Reporter, SomeLinesRefused};
pub use threads_file::{Row, ThreadsFile, read_threads};
