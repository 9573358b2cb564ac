//! Where training labels come from: the threads themselves, or social signals alone.

use anyhow::{Result, ensure};

use crate::contract::{Orientation, Signal, Signals};
use crate::lab::training::Options;
use crate::model::thread::WholeThread;

/// The 2012 slides' short names, in the order of [`Signal::ALL`].
const SHORT_NAMES: [&str; Signal::ALL.len()] = ["L", "V", "S", "PS", "AN"];

pub struct Labeller<'a> {
    /// With any, no label is read.
    pub signals: &'a [Signal],
    /// Whether the classes count equally, however many threads each has.
    pub balance: bool,
    pub options: &'a Options,
}

impl Labeller<'_> {
    pub fn label(&self, thread: &WholeThread) -> Option<Orientation> {
        if self.signals.is_empty() {
            return self.options.labels.target(thread).map(|target| Orientation::of(target.into()));
        }
        let settings = &self.options.signals;
        unanimous(self.signals, &thread.tally(settings, |_| {}).signals(settings))
    }

    /// If the classes are to count equally, drops some of the larger one at random.
    pub fn balanced<T>(&self, mut labelled: Vec<(T, Orientation)>) -> Vec<(T, Orientation)> {
        if self.balance {
            let count = |class| labelled.iter().filter(|one| one.1 == class).count();
            let mut room = [count(Orientation::Objective).min(count(Orientation::Subjective)); 2];
            fastrand::Rng::with_seed(0).shuffle(&mut labelled);
            labelled
                .retain(|one| room[one.1 as usize].checked_sub(1).map(|left| room[one.1 as usize] = left).is_some());
        }
        labelled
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
fn unanimous(chosen: &[Signal], signals: &Signals) -> Option<Orientation> {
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
    use crate::model::thread::Answer;

    #[test]
    fn balancing_keeps_all_of_the_smaller_class() {
        let labelled = [[((), Objective)].repeat(9), [((), Subjective)].repeat(2)].concat();
        let mut kept = Labeller { signals: &[], balance: true, options: &Options::default() }.balanced(labelled);
        kept.sort();
        assert!(kept.iter().map(|one| one.1).eq([Objective, Objective, Subjective, Subjective]));
    }

    #[test]
    fn signals_label_only_where_they_agree() {
        let answers = vec![Answer { body: "See https://a.example/b".into(), ..Answer::default() }; 9];
        let thread = WholeThread { answers, label: Some(Objective), ..WholeThread::default() };
        let options = Options::default();
        let label =
            |list| Labeller { signals: &parse_signals(list).unwrap(), balance: true, options: &options }.label(&thread);
        assert_eq!(label("V+PS+AN"), Some(Subjective));
        assert_eq!(label("source,poll"), Some(Objective));
        assert_eq!(label("an+s"), None);
        assert_eq!(label("L"), None);
        assert!(parse_signals("V+X").unwrap_err().contains("AN or answer_number"));
    }
}
