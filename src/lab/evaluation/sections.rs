//! A report as tables and plots.

use super::document::{Cell, Document, Plot, Section, Series};
use super::report::{Comparison, Difference, Routes, Scores};
use super::{Interval, Report};

/// The JSON has them all.
const CATEGORIES_SHOWN: usize = 20;

impl Report {
    pub fn document(&self) -> Document {
        let folds = match self.folds.len() {
            0 => String::new(),
            folds => format!(", in {folds}-fold cross-validation"),
        };
        let summary =
            format!("Scores of {}, {}{folds}. Brackets hold 95% bootstrap intervals.", self.subject, self.stage);
        let sections = [
            Some(self.overview()),
            self.against.as_ref().map(|against| against.section("Against the rival", ["Subject", "Rival"])),
            self.answers.as_ref().map(|answers| answers.section("What answers add", ["With answers", "Question"])),
            Some(scores("By fold", "Fold", &self.folds)),
            (self.categories.len() > 1).then(|| self.by_category()),
            Some(self.curve()),
            Some(self.reliability()),
            Some(self.by_threshold()),
            Some(self.by_signal()),
        ];
        let sections = sections.into_iter().flatten().filter(|section| !section.rows.is_empty()).collect();
        Document::new("Evaluation", summary, sections)
    }

    fn overview(&self) -> Section {
        let mut section = scores("Scores", "File", &self.files)
            .note("P and R are each class's precision and recall. ECE is the expected calibration error.");
        if self.files.len() > 1 {
            let mut mean = vec!["mean of files".into(), "".into(), self.mean_macro_f1.into()];
            mean.resize(section.columns.len(), "".into());
            section.rows.extend([mean, self.pooled.row()]);
        }
        section.plot(macro_f1s(&self.files))
    }

    fn by_category(&self) -> Section {
        let shown = &self.categories[..self.categories.len().min(CATEGORIES_SHOWN)];
        let note = format!("The {} largest of {}.", shown.len(), self.categories.len());
        scores("By category", "Category", shown).note(note).plot(macro_f1s(shown))
    }

    fn curve(&self) -> Section {
        let curve = &self.learning_curve;
        let rows = curve.iter().map(|point| vec![point.training_threads.into(), point.mean_macro_f1.into()]);
        let line = |name, end: fn(Interval) -> f64| {
            Series::new(name, curve.iter().map(|point| (point.training_threads as f64, end(point.mean_macro_f1))))
        };
        let bounds = [line("95% interval", |f1| f1.low).guide(), line("", |f1| f1.high).guide()];
        let series = [line("mean macro-F1", |f1| f1.value)].into_iter().chain(bounds);
        Section::new("Learning curve", ["Training threads", "Mean macro-F1"], rows).plot(Plot::lines(
            "training threads",
            "macro-F1",
            series,
        ))
    }

    fn reliability(&self) -> Section {
        let bins = || self.calibration.iter();
        let rows =
            bins().map(|bin| vec![bin.mean_p_subjective.into(), bin.subjective_share.into(), bin.threads.into()]);
        let found = Series::new("model", bins().map(|bin| (bin.mean_p_subjective, bin.subjective_share)));
        let ideal = Series::new("perfect calibration", [(0.0, 0.0), (1.0, 1.0)]).guide();
        Section::new("Calibration", ["Mean p_subjective", "Share subjective", "Threads"], rows)
            .note("Threads in ten bins of probability. In a calibrated model the first two columns agree.")
            .plot(Plot::lines("p_subjective", "share subjective", [found, ideal]))
    }

    fn by_threshold(&self) -> Section {
        let columns = ["Threshold", "Users volume", "Users precision", "Factual QA volume", "Factual QA precision"];
        let figures = |Routes { users, factual_qa, .. }: &Routes| {
            [users.share, users.precision, factual_qa.share, factual_qa.precision]
        };
        let row =
            |routes: &Routes| [routes.threshold.into()].into_iter().chain(figures(routes).map(Cell::from)).collect();
        let line = |column: usize| {
            let points = self.routes.iter().filter_map(|routes| Some((routes.threshold, figures(routes)[column]?)));
            Series::new(columns[column + 1], points)
        };
        Section::new("Routes by threshold", columns, self.routes.iter().map(row))
            .note("What each value of routing.threshold would do: a route's share of threads, and how many suit it.")
            .plot(Plot::lines("routing.threshold", "share", (0..4).map(line)))
    }

    fn by_signal(&self) -> Section {
        let rows = self.signals.iter().map(|scores| {
            let class = [self.pooled.objective, self.pooled.subjective][scores.says as usize];
            let chance = class.labelled as f64 / self.pooled.threads as f64;
            let (signal, says) = (scores.signal.to_string().into(), scores.says.to_string().into());
            let picked = scores.picked;
            vec![signal, says, picked.threads.into(), picked.share.into(), picked.precision.into(), chance.into()]
        });
        Section::new("Social signals", ["Signal", "Says", "Threads", "Coverage", "Precision", "Chance"], rows)
            .note("Each signal alone against the labels. One that is no more precise than chance tells nothing.")
    }
}

impl Scores {
    fn row(&self) -> Vec<Cell> {
        let classes = [self.subjective, self.objective].map(|class| [class.precision, class.recall].map(Cell::from));
        let start = [self.name.as_str().into(), self.threads.into(), self.macro_f1.into()];
        start.into_iter().chain(classes.into_iter().flatten()).chain([self.calibration_error.into()]).collect()
    }
}

impl Comparison {
    fn section(&self, title: &str, [first, second]: [&str; 2]) -> Section {
        let rows = || self.files.iter().chain((self.files.len() > 1).then_some(&self.mean));
        let cells = |row: &Difference| {
            vec![row.name.as_str().into(), row.first.into(), row.second.into(), Cell::Change(row.difference)]
        };
        let intervals = rows().map(|row| (row.name.clone(), row.difference)).collect();
        let (gains, loses) = (&self.first, &self.second);
        Section::new(title, ["File", first, second, "Difference"], rows().map(cells))
            .note(format!("Macro-F1 ({gains}) less macro-F1 ({loses}). An interval that spans zero may be chance."))
            .plot(Plot::Intervals { x: "paired difference in macro-F1", intervals, from_zero: true })
    }
}

fn scores(title: &str, first: &str, scores: &[Scores]) -> Section {
    let columns = [first, "Threads", "Macro-F1", "Subj. P", "Subj. R", "Obj. P", "Obj. R", "ECE"];
    Section::new(title, columns, scores.iter().map(Scores::row))
}

fn macro_f1s(scores: &[Scores]) -> Plot {
    let intervals = scores.iter().map(|scores| (scores.name.clone(), scores.macro_f1)).collect();
    Plot::Intervals { x: "macro-F1", intervals, from_zero: false }
}
