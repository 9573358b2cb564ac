//! Tables 2 to 4 and Figures 3 to 5 of the 2008 paper. Every figure is a macro-F1.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{FOLDS, MIN_THREADS, Study, change, co_train, cross_validate, row, score, score_views, some};
use crate::lab::baselines::cotraining::{CoTraining, Combine, Corpus};
use crate::lab::baselines::features::{FeatureSet, Recipe, Space, Unit, Weighting};
use crate::lab::baselines::learners::{Labelled, Learner};
use crate::lab::evaluation::document::{Plot, Section, Series};
use crate::lab::evaluation::sample::category;
use crate::lab::evaluation::{Outcome, macro_f1};

const SVM: Learner = Learner::SVM;
const UNLABELLED: usize = 10_000;
const CATEGORIES: usize = 5;

/// Word features of each unit that the later experiments read.
struct Words<'a> {
    study: &'a Study<'a>,
    question: Space,
    best_answer: Space,
    all_answers: Space,
    question_and_best: Space,
    unlabelled: Vec<usize>,
}

pub(super) fn sections(study: &Study) -> Vec<Section> {
    let mut sections = vec![units_and_features(study), weights_and_case(study)];
    let [question, best_answer, all_answers, question_and_best] =
        [Unit::Question, Unit::BestAns, Unit::AllAns, Unit::QBestans]
            .map(|unit| study.space(&SVM.recipe(unit, FeatureSet::Words), UNLABELLED));
    let words =
        Words { study, question, best_answer, all_answers, question_and_best, unlabelled: study.archive(UNLABELLED) };
    sections.extend([words.categories(), words.methods(), words.picks(), words.rounds(), words.labels()]);
    sections
}

fn supervised(study: &Study, recipe: &Recipe) -> f64 {
    macro_f1(&study.supervised(SVM, &study.space(recipe, 0), &[]))
}

fn units_and_features(study: &Study) -> Section {
    use FeatureSet::{Chars, PosNgrams, WordNgrams, Words, WordsChars};
    let rows = [Unit::Question, Unit::BestAns, Unit::AllAns, Unit::QBestans, Unit::QAllans].map(|unit| {
        let sets = [Chars, Words, WordsChars, WordNgrams, PosNgrams];
        row(unit.to_string(), sets.map(|set| supervised(study, &SVM.recipe(unit, set))))
    });
    let guess = |p_subjective| {
        macro_f1(&Vec::from_iter(study.labelled.iter().map(|&(_, label)| Outcome::new(label, p_subjective))))
    };
    let columns = ["Unit", "Char 3-gram", "Word", "Word + char 3-gram", "Word n-gram", "Word + POS n-gram"];
    Section::new("2008 Table 2: units and features", columns, rows)
        .note(format!("Macro-F1 of the SVM. Guessing the majority scores {:.3}.", guess(0.0).max(guess(1.0))))
}

fn weights_and_case(study: &Study) -> Section {
    let rows = [("ignored", false), ("kept", true)].map(|(name, keep_case)| {
        let recipe = |weighting| Recipe { weighting, keep_case, ..SVM.recipe(Unit::Question, FeatureSet::Words) };
        // Each fold fits its own document frequencies in `evaluate`. Here they see held-out text, but never a label.
        row(name, [Weighting::Binary, Weighting::Tf, Weighting::TfIdf].map(|one| supervised(study, &recipe(one))))
    });
    Section::new("2008 Section 4.2: weights and case", ["Case", "Binary", "TF", "TF-IDF"], rows)
        .note("Macro-F1 of the SVM on the words of the question.")
}

impl Words<'_> {
    fn corpus<'a>(&'a self, answers: &'a Space, labelled: &'a [Labelled]) -> Corpus<'a> {
        Corpus { views: [&self.question, answers], labelled, unlabelled: &self.unlabelled }
    }

    /// The outcomes of the question view alone, and of both views.
    fn co_trained(&self, settings: CoTraining, answers: &Space) -> Vec<Vec<Outcome>> {
        cross_validate(&self.study.labelled, |training, held_out| {
            co_train(&settings, SVM, &self.corpus(answers, training), held_out).into()
        })
    }

    fn categories(&self) -> Section {
        let (all, space) = (&self.study.labelled, &self.question_and_best);
        let category = |labelled: &Labelled| category(self.study.threads[labelled.0]);
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        all.iter()
            .filter_map(|one| Some((category(one)?, *one)))
            .for_each(|(name, one)| groups.entry(name).or_default().push(one));
        let mut groups: Vec<_> = groups.into_iter().filter(|(_, group)| group.len() >= MIN_THREADS).collect();
        groups.sort_by_key(|(_, group)| std::cmp::Reverse(group.len()));
        let rows = groups.into_iter().take(CATEGORIES).map(|(name, group)| {
            let others: Vec<_> = all.iter().copied().filter(|one| category(one) != Some(name)).collect();
            let outcomes = cross_validate(&group, |own, held_out| {
                [own, &[own, &others].concat()]
                    .map(|training| score(&SVM.fit(space, training, &[]), space, held_out))
                    .into()
            });
            vec![name.into(), group.len().into(), macro_f1(&outcomes[0]).into(), macro_f1(&outcomes[1]).into()]
        });
        Section::new("2008 Table 3: categories", ["Category", "Threads", "Trained on it", "Trained on all"], rows)
            .note("Macro-F1 of the SVM on the words of q_bestans, in the largest categories.")
    }

    fn methods(&self) -> Section {
        let both = |learner, unlabelled| {
            [&self.question, &self.question_and_best]
                .map(|space| self.study.supervised(learner, space, unlabelled))
                .to_vec()
        };
        let co_trained = |combine| self.co_trained(CoTraining { combine, ..CoTraining::PAPER }, &self.best_answer);
        let methods = [
            ("Supervised", both(SVM, &[])),
            ("GE", both(Learner::GE, &self.unlabelled)),
            ("CoCQA, product", co_trained(Combine::Product)),
            ("CoCQA, higher confidence", co_trained(Combine::Confidence)),
            ("GE with no unlabelled threads", both(Learner::GE, &[])),
            ("CoCQA with no rounds", self.co_trained(CoTraining { rounds: 0, ..CoTraining::PAPER }, &self.best_answer)),
        ];
        let rows = methods.iter().map(|(name, outcomes)| {
            let cells = |unit: usize| [macro_f1(&outcomes[unit]).into(), change(&outcomes[unit], &methods[0].1[unit])];
            row(*name, [0, 1].into_iter().flat_map(cells))
        });
        Section::new(
            "2008 Table 4: methods",
            ["Method", "Question", "Change", "Question + best answer", "Change"],
            rows,
        )
        .note(format!(
            "Macro-F1 on words, with {} unlabelled threads. The last two rows show what those threads add.",
            self.unlabelled.len()
        ))
    }

    fn picks(&self) -> Section {
        let at = |picks| {
            let settings = CoTraining { picks, ..CoTraining::PAPER };
            let f1 = |answers| macro_f1(&self.co_trained(settings, answers)[1]);
            (picks as usize, [f1(&self.best_answer), f1(&self.all_answers)])
        };
        figure("2008 Figure 3: K", "K", ["CoCQA, best answer", "CoCQA, all answers"], &[20, 50, 100, 150, 200].map(at))
            .note("Macro-F1 by the number of threads that each view labels in a round, with X = 0.001.")
    }

    fn rounds(&self) -> Section {
        const ROUNDS: usize = 16;
        let settings = CoTraining { min_gain: -1.0, rounds: ROUNDS as u32, ..CoTraining::PAPER };
        let added: [AtomicUsize; ROUNDS + 1] = Default::default();
        let outcomes = cross_validate(&self.study.labelled, |training, held_out| {
            let (corpus, mut scores) = (self.corpus(&self.best_answer, training), Vec::new());
            settings.run(SVM, &corpus, |views, so_far| {
                added[scores.len() / 2].fetch_add(so_far.len(), Ordering::Relaxed);
                scores.extend(score_views(&settings, views.each_ref().map(|view| &view.linear), &corpus, held_out));
            });
            scores
        });
        let points: Vec<_> =
            outcomes.chunks(2).map(|pair| [macro_f1(&pair[0]), macro_f1(&pair[1])]).enumerate().collect();
        let mut section = figure("2008 Figure 4: rounds", "Round", ["Question", "Question + best answer"], &points);
        section.columns.push("Threads added".into());
        section.rows.iter_mut().zip(added).for_each(|(row, added)| row.push((added.into_inner() / FOLDS).into()));
        section.note("Macro-F1 of CoCQA after each round, with K = 100 and no early stop.")
    }

    fn labels(&self) -> Section {
        let at = |count| {
            let outcomes = cross_validate(&self.study.labelled, |training, held_out| {
                let (training, space) = (some(training, count), &self.question_and_best);
                let corpus = self.corpus(&self.best_answer, &training);
                let [_, both_views] = co_train(&CoTraining::PAPER, SVM, &corpus, held_out);
                vec![score(&SVM.fit(space, &training, &[]), space, held_out), both_views]
            });
            (count, [macro_f1(&outcomes[0]), macro_f1(&outcomes[1])])
        };
        let available = self.study.labelled.len() * (FOLDS - 1) / FOLDS;
        let counts = (50..=400).step_by(50).chain([800]).filter(|&count| count < available).chain([available]);
        figure("2008 Figure 5: labels", "Labelled threads", ["Supervised", "CoCQA"], &Vec::from_iter(counts.map(at)))
            .note("Macro-F1 on the words of the question and the best answer.")
    }
}

/// A table and a plot of two lines.
fn figure(title: &str, x: &'static str, names: [&str; 2], points: &[(usize, [f64; 2])]) -> Section {
    let line = |line: usize| Series::new(names[line], points.iter().map(|&(x, figures)| (x as f64, figures[line])));
    Section::new(title, [x, names[0], names[1]], points.iter().map(|&(x, figures)| row(x, figures))).plot(Plot::lines(
        x,
        "macro-F1",
        [0, 1].map(line),
    ))
}
