//! The threads that are scored, their folds, and what a method may learn from.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use foldhash::HashSet;
use rayon::prelude::*;

use crate::contract::Orientation;
use crate::intake::{BadLines, read_threads};
use crate::model::thread::WholeThread;
use crate::review::Prediction;
use crate::telemetry::progress;

pub struct Sample {
    /// The files that hold any labelled thread.
    pub files: Vec<String>,
    pub cases: Vec<Case>,
    /// The number of folds, or nothing if no case is ever trained on.
    pub folds: Option<usize>,
    /// Only trained on: the threads of the training files, and those with no label.
    extra: Vec<WholeThread>,
}

pub struct Case {
    pub thread: WholeThread,
    pub label: Orientation,
    pub file: usize,
    pub fold: usize,
}

impl Sample {
    pub fn read(scored: &[PathBuf], training: &[PathBuf], folds: Option<usize>, bad_lines: &BadLines) -> Result<Self> {
        let extra = read_threads(training, bad_lines)?;
        let mut sample = Self { files: Vec::new(), cases: Vec::new(), folds, extra };
        for path in scored {
            let (file, before, mut unlabelled) = (sample.files.len(), sample.cases.len(), 0);
            for thread in read_threads(std::slice::from_ref(path), bad_lines)? {
                unlabelled += usize::from(thread.label.is_none());
                match thread.label {
                    Some(label) => sample.cases.push(Case { thread, label, file, fold: 0 }),
                    None if folds.is_some() => sample.extra.push(thread),
                    None => {}
                }
            }
            if unlabelled > 0 {
                eprintln!("{}: {unlabelled} threads have no label, and are not scored", path.display());
            }
            sample.files.extend((sample.cases.len() > before).then(|| path.display().to_string()));
        }
        let count = sample.cases.len();
        ensure!(count > 0, "nothing to score: no thread has a `label` of subjective or objective");
        if let Some(folds) = folds {
            ensure!(folds <= count, "{count} labelled threads are too few for {folds} folds");
            let dealt = deal(sample.cases.iter().map(|case| (case.label, case.file)), folds);
            sample.cases.iter_mut().zip(dealt).for_each(|(case, fold)| case.fold = fold);
        }
        Ok(sample)
    }

    pub fn threads(&self) -> Vec<&WholeThread> {
        self.cases.iter().map(|case| &case.thread).collect()
    }

    /// How many cases have a twin in what their model is trained on.
    pub fn leaked(&self) -> usize {
        let leaked = |fold| {
            let seen: HashSet<_> =
                self.training(fold, 1.0).iter().map(|thread| (&thread.title, &thread.body)).collect();
            self.held_out(fold).filter(|(_, thread)| seen.contains(&(&thread.title, &thread.body))).count()
        };
        (0..self.folds.unwrap_or(1)).map(leaked).sum()
    }

    /// Each case's prediction by a model that did not see it. `run` trains on its first threads and predicts the second.
    pub fn cross_validate(
        &self,
        share: f64,
        run: impl Fn(&[&WholeThread], &[&WholeThread]) -> Result<Vec<Prediction>> + Sync,
    ) -> Result<Vec<Prediction>> {
        let folds = self.folds.unwrap_or(1);
        let bar = progress("training", Some(folds as u64));
        let predict = |fold| {
            let (places, held_out): (Vec<_>, Vec<_>) = self.held_out(fold).unzip();
            let training = self.training(fold, share);
            let predictions =
                run(&training, &held_out).with_context(|| format!("training on {} threads", training.len()));
            bar.inc(1);
            Ok(places.into_iter().zip(predictions?))
        };
        let mut predictions = vec![Prediction::default(); self.cases.len()];
        let by_fold = (0..folds).into_par_iter().map(predict).collect::<Result<Vec<_>>>()?;
        by_fold.into_iter().flatten().for_each(|(place, prediction)| predictions[place] = prediction);
        Ok(predictions)
    }

    /// A `share` of what this fold may learn from, with the labels in proportion. Larger shares hold the smaller.
    pub fn training(&self, fold: usize, share: f64) -> Vec<&WholeThread> {
        let others = self.cases.iter().filter(|case| case.fold != fold).map(|case| &case.thread);
        let threads: Vec<_> = others.chain(&self.extra).collect();
        let strata = shuffled_strata(threads.iter().map(|thread| thread.label));
        let part = |stratum: Vec<usize>| stratum[..(stratum.len() as f64 * share).ceil() as usize].to_vec();
        let mut places: Vec<_> = strata.flat_map(part).collect();
        places.sort_unstable();
        places.into_iter().map(|place| threads[place]).collect()
    }

    fn held_out(&self, fold: usize) -> impl Iterator<Item = (usize, &WholeThread)> {
        self.cases.iter().enumerate().filter(move |(_, case)| case.fold == fold).map(|(at, case)| (at, &case.thread))
    }
}

/// A fold for each item, such that the folds share each stratum evenly.
pub(super) fn deal<K: Ord>(strata: impl ExactSizeIterator<Item = K>, folds: usize) -> Vec<usize> {
    let mut dealt = vec![0; strata.len()];
    shuffled_strata(strata).flatten().enumerate().for_each(|(turn, place)| dealt[place] = turn % folds);
    dealt
}

/// The places of each stratum's items, in a seeded random order.
pub(super) fn shuffled_strata<K: Ord>(strata: impl Iterator<Item = K>) -> impl Iterator<Item = Vec<usize>> {
    let (mut places, mut rng) = (BTreeMap::<K, Vec<_>>::new(), fastrand::Rng::with_seed(0));
    strata.enumerate().for_each(|(place, stratum)| places.entry(stratum).or_default().push(place));
    places.into_values().map(move |mut places| {
        rng.shuffle(&mut places);
        places
    })
}

/// The top level of a thread's category or, without one, the site in an id such as `coffee:12`.
pub(super) fn category(thread: &WholeThread) -> Option<&str> {
    let top = thread.category.split('>').next().map(str::trim).filter(|top| !top.is_empty());
    top.or_else(|| Some(thread.id.as_ref()?.as_str().split_once(':')?.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folds_share_each_stratum_evenly() {
        let dealt = deal((0..103).map(|item| item < 23), 5);
        for fold in 0..5 {
            let count = |items: &[usize]| items.iter().filter(|&&dealt| dealt == fold).count();
            assert!(matches!((count(&dealt[..23]), count(&dealt[23..])), (4 | 5, 16)));
        }
    }

    #[test]
    fn each_case_is_predicted_by_the_one_model_that_did_not_see_it() {
        let thread = |number: usize| WholeThread { title: number.to_string(), ..WholeThread::default() };
        let case = |number| Case { thread: thread(number), label: Orientation::Objective, file: 0, fold: number % 3 };
        let cases = (0..9).map(case).collect();
        let mut sample = Sample { files: Vec::new(), cases, folds: Some(3), extra: vec![thread(99)] };
        let predictions = sample.cross_validate(1.0, |training, held_out| {
            assert!(training.len() == 7 && held_out.iter().all(|thread| !training.contains(thread)));
            Ok(held_out
                .iter()
                .map(|one| Prediction { question: one.title.parse().unwrap(), ..Prediction::default() })
                .collect())
        });
        assert!(predictions.unwrap().iter().map(|prediction| prediction.question).eq((0..9).map(f64::from)));
        assert_eq!((sample.leaked(), sample.training(0, 0.5).len()), (0, 4));
        sample.extra.push(thread(4));
        assert_eq!(sample.leaked(), 1);
    }
}
