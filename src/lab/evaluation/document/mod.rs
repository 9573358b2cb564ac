//! Tables with plots, for a terminal or as one HTML page.

mod html;
mod plot;
mod text;

pub use plot::{Plot, Series};

use std::fmt;

use serde::Serialize;

use super::Interval;

#[derive(Serialize)]
pub struct Document {
    version: u32,
    title: &'static str,
    summary: String,
    sections: Vec<Section>,
}

#[derive(Serialize)]
pub struct Section {
    title: String,
    note: String,
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
    #[serde(skip)]
    plot: Option<Plot>,
}

#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum Cell {
    Text(String),
    Count(usize),
    /// Absent where there was nothing to divide by.
    Figure(Option<f64>),
    Interval(Interval),
    /// An interval whose sign matters.
    Change(Interval),
}

impl Document {
    pub fn new(title: &'static str, summary: String, sections: Vec<Section>) -> Self {
        Self { version: 1, title, summary, sections }
    }
}

impl Section {
    pub fn new(
        title: &str,
        columns: impl IntoIterator<Item = impl ToString>,
        rows: impl IntoIterator<Item = Vec<Cell>>,
    ) -> Self {
        let columns = columns.into_iter().map(|column| column.to_string()).collect();
        Self { title: title.into(), note: String::new(), columns, rows: rows.into_iter().collect(), plot: None }
    }

    pub fn note(self, note: impl Into<String>) -> Self {
        Self { note: note.into(), ..self }
    }

    pub fn plot(self, plot: Plot) -> Self {
        Self { plot: Some(plot), ..self }
    }

    /// Text is set to the left, and figures to the right.
    fn is_text(&self, column: usize) -> bool {
        self.rows.iter().all(|row| matches!(row[column], Cell::Text(_)))
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Text(text) => out.write_str(text),
            Self::Count(count) => write!(out, "{count}"),
            Self::Figure(None) => out.write_str("-"),
            Self::Figure(Some(figure)) => write!(out, "{figure:.3}"),
            Self::Interval(Interval { value, low, high }) => write!(out, "{value:.3} [{low:.3}, {high:.3}]"),
            Self::Change(Interval { value, low, high }) => write!(out, "{value:+.3} [{low:+.3}, {high:+.3}]"),
        }
    }
}

macro_rules! cell_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Cell {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

cell_from!(&str => Text, String => Text, usize => Count, f64 => Figure, Option<f64> => Figure, Interval => Interval);

#[cfg(test)]
mod tests {
    use super::*;

    fn document(name: &str) -> Document {
        let interval = Interval { value: 0.5, low: 0.5, high: 0.5 };
        let rows = [vec![name.into(), 0.25.into()], vec!["b".into(), None.into()]];
        let plot = Plot::Intervals { x: "x", intervals: vec![(name.into(), interval)], from_zero: false };
        let lone_point = Plot::lines("x", "y", [Series::new(name, [(1.0, 1.0)])]);
        let sections = [plot, lone_point].map(|plot| Section::new("T", ["Name", "F1"], rows.clone()).plot(plot));
        Document::new("Title", name.into(), sections.into())
    }

    #[test]
    fn columns_line_up_and_control_characters_stay_out_of_the_terminal() {
        let text = document("a|\u{1b}\n好").to_string();
        assert!(
            text.contains("| Name    |    F1 |\n|---------|------:|\n| a\\|  好 | 0.250 |\n| b       |     - |\n"),
            "{text}"
        );
        assert!(!text.contains('\u{1b}'));
    }

    #[test]
    fn names_stay_text_in_the_page_and_its_plots() {
        let html = document("<script>&").html();
        assert!(!html.contains("<script") && html.contains("&lt;script&gt;&amp;"));
        assert!(!html.contains("NaN") && !html.contains("inf\""), "{html}");
    }
}
