//! Where training labels come from: the threads themselves, or social signals alone.

use anyhow::{Result, ensure};

use crate::contract::{Orientation, Signal, Signals};
use crate::threads::Thread;
use crate::training::Options;

/// The 2012 slides' short names, in the order of [`Signal::ALL`].
const SHORT_NAMES: [&str; Signal::ALL.len()] = ["L", "V", "S", "PS", "AN"];

pub struct Labeller<'a> {
    /// With any, no label is read.
    pub signals: &'a [Signal],
    pub options: &'a Options,
}

impl Labeller<'_> {
    pub fn label(&self, thread: &Thread) -> Option<Orientation> {
        if self.signals.is_empty() {
            return self.options.labels.target(thread).map(|target| Orientation::of(target.into()));
        }
        let settings = &self.options.signals;
        unanimous(self.signals, &thread.tally(settings, |_| {}).signals(settings))
    }

    /// `threads` counts those of each class.
    pub fn require_both(&self, threads: [u64; 2]) -> Result<()> {
        let by = if self.signals.is_empty() { "" } else { " by the chosen signals" };
        for class in Orientation::BOTH {
            let found = threads[class as usize] > 0;
            ensure!(found, "no thread with text in this unit is labelled {class}{by}, and training needs both labels");
        }
        Ok(())
    }
}

/// What the `chosen` signals say, if any fires and none disagrees.
pub fn unanimous(chosen: &[Signal], signals: &Signals) -> Option<Orientation> {
    let mut said = chosen.iter().filter_map(|&signal| signals.get(signal));
    said.next().filter(|&first| said.all(|other| other == first))
}

/// As the slides write it, such as `V+PS+AN`.
pub fn name(signals: &[Signal]) -> String {
    Vec::from_iter(signals.iter().map(|&signal| SHORT_NAMES[signal as usize])).join("+")
}

/// A list such as `V+PS+AN` or `vote,poll,answer_number`.
pub fn parse_signals(list: &str) -> Result<Vec<Signal>, String> {
    let parse = |name: &str| {
        let names = |signal: Signal| [SHORT_NAMES[signal as usize], signal.into()];
        let is_named = |&signal: &Signal| names(signal).iter().any(|known| known.eq_ignore_ascii_case(name.trim()));
        Signal::ALL.into_iter().find(is_named).ok_or_else(|| {
            let known = Signal::ALL.map(|signal| names(signal).join(" or ")).join(", ");
            format!("`{name}` is not a signal; they are {known}")
        })
    };
    list.split(['+', ',']).map(parse).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contract::Orientation::{Objective, Subjective};
    use crate::threads::Answer;

    #[test]
    fn signals_label_only_where_they_agree() {
        let answers = vec![Answer { body: "See https://a.example/b".into(), ..Answer::default() }; 9];
        let thread = Thread { answers, label: Some(Objective), ..Thread::default() };
        let options = Options::default();
        let label = |list| Labeller { signals: &parse_signals(list).unwrap(), options: &options }.label(&thread);
        assert_eq!(label("V+PS+AN"), Some(Subjective));
        assert_eq!(label("source,poll"), Some(Objective));
        assert_eq!(label("an+s"), None);
        assert_eq!(label("L"), None);
        assert!(parse_signals("V+X").unwrap_err().contains("AN or answer_number"));
    }
}
