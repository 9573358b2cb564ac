//! The methods of the two papers that askroute grew from, for `train`, `evaluate` and `classify`:
//! Li, Liu and Agichtein's CoCQA (2008), and Zhou, Si, Chang, King and Lyu's social signals (2012).

mod classifier;
pub mod cotraining;
mod counting;
pub mod features;
pub mod labeller;
pub mod learners;
mod method;
mod options;
mod stored;

pub use classifier::Classifier;
pub use options::{Method, MethodOptions};
pub use stored::Baseline;
