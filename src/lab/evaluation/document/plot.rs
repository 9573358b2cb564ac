//! Plots as inline SVG. The page's style sheet colours them.

use quick_xml::escape::escape;

use crate::lab::evaluation::Interval;

const WIDTH: f64 = 480.0;
const RIGHT: f64 = WIDTH - 20.0;
const TOP: f64 = 10.0;
const ROW_HEIGHT: f64 = 24.0;
const LABEL_CHARS: usize = 24;

pub enum Plot {
    Lines { x: &'static str, y: &'static str, series: Vec<Series> },
    Intervals { x: &'static str, intervals: Vec<(String, Interval)>, from_zero: bool },
}

pub struct Series {
    name: String,
    points: Vec<(f64, f64)>,
    is_guide: bool,
}

impl Series {
    /// One with no name stays out of the legend.
    pub fn new(name: impl Into<String>, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self { name: name.into(), points: points.into_iter().collect(), is_guide: false }
    }

    /// A dashed line to compare with.
    pub fn guide(self) -> Self {
        Self { is_guide: true, ..self }
    }
}

impl Plot {
    pub fn lines(x: &'static str, y: &'static str, series: impl IntoIterator<Item = Series>) -> Self {
        Self::Lines { x, y, series: series.into_iter().collect() }
    }

    pub(super) fn html(&self, title: &str) -> String {
        let (bottom, shapes, legend) = match self {
            Self::Lines { x, y, series } => lines(x, y, series),
            Self::Intervals { x, intervals, from_zero } => whiskers(x, intervals, *from_zero),
        };
        let (height, title) = (bottom + 42.0, escape(title));
        format!(
            "<figure><svg viewBox=\"0 0 {WIDTH} {height}\" role=\"img\" aria-label=\"Plot: {title}\">\n{shapes}</svg>\
             <figcaption>{legend}</figcaption></figure>\n"
        )
    }
}

/// The bottom of the plotted area, the shapes and the legend.
type Drawing = (f64, String, String);

fn lines(x_label: &str, y_label: &str, series: &[Series]) -> Drawing {
    let (left, bottom) = (58.0, 250.0);
    let points = || series.iter().flat_map(|series| &series.points);
    let x = Axis::new(points().map(|point| point.0), left, RIGHT);
    let y = Axis::new(points().map(|point| point.1), bottom, TOP);
    let (mut shapes, mut legend) = (x.along_the_bottom(x_label, bottom), String::new());
    for (at, label) in y.ticks() {
        shapes += &(grid((left, at), (RIGHT, at)) + &text((left - 6.0, at + 4.0), "end", &label));
    }
    shapes += &format!("<g transform=\"rotate(-90)\">{}</g>", text((-(TOP + bottom) / 2.0, 12.0), "middle", y_label));
    for (number, Series { name, points, is_guide }) in series.iter().enumerate() {
        let class = if *is_guide { "guide".into() } else { format!("series{}", number % 4) };
        let placed: Vec<_> = points.iter().map(|point| (x.place(point.0), y.place(point.1))).collect();
        shapes += &stroke(&class, &placed, if *is_guide { &[] } else { &placed });
        if !name.is_empty() {
            legend += &format!("<span class=\"{class}\">{}</span>", escape(name));
        }
    }
    (bottom, shapes, legend)
}

fn whiskers(x_label: &str, intervals: &[(String, Interval)], from_zero: bool) -> Drawing {
    let (left, bottom) = (180.0, TOP + ROW_HEIGHT * intervals.len() as f64);
    let ends = intervals.iter().flat_map(|(_, interval)| [interval.low, interval.value, interval.high]);
    let x = Axis::new(ends.chain(from_zero.then_some(0.0)), left, RIGHT);
    let mut shapes = x.along_the_bottom(x_label, bottom);
    if from_zero {
        shapes += &stroke("guide", &[(x.place(0.0), TOP), (x.place(0.0), bottom)], &[]);
    }
    for (row, (name, Interval { value, low, high })) in intervals.iter().enumerate() {
        let y = TOP + ROW_HEIGHT * (row as f64 + 0.5);
        // Paths differ at their ends.
        let tail = name.char_indices().rev().nth(LABEL_CHARS).map(|(at, c)| format!("…{}", &name[at + c.len_utf8()..]));
        shapes += &text((left - 8.0, y + 4.0), "end", tail.as_ref().unwrap_or(name));
        shapes += &stroke("series0", &[(x.place(*low), y), (x.place(*high), y)], &[(x.place(*value), y)]);
    }
    (bottom, shapes, String::new())
}

/// Maps values to pixels. It starts and ends on a round number.
struct Axis {
    step: f64,
    first: i64,
    last: i64,
    pixels: [f64; 2],
}

impl Axis {
    fn new(values: impl Iterator<Item = f64>, from: f64, to: f64) -> Self {
        let range = values.map(|value| (value, value)).reduce(|all, one| (all.0.min(one.0), all.1.max(one.1)));
        let (low, high) = range.unwrap_or((0.0, 1.0));
        let least_step = ((high - low) / 5.0).max(0.005);
        let power = 10_f64.powf(least_step.log10().floor());
        let step = power * [1.0, 2.0, 5.0].into_iter().find(|factor| power * factor >= least_step).unwrap_or(10.0);
        let first = (low / step).floor() as i64;
        Self { step, first, last: ((high / step).ceil() as i64).max(first + 1), pixels: [from, to] }
    }

    fn place(&self, value: f64) -> f64 {
        let [from, to] = self.pixels;
        from + (to - from) * (value / self.step - self.first as f64) / (self.last - self.first) as f64
    }

    fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        let decimals = (-self.step.log10() - 1e-9).ceil().max(0.0) as usize;
        let values = (self.first..=self.last).map(|tick| tick as f64 * self.step);
        values.map(move |value| (self.place(value), format!("{value:.decimals$}")))
    }

    fn along_the_bottom(&self, label: &str, bottom: f64) -> String {
        let tick =
            |(at, tick): (f64, String)| grid((at, TOP), (at, bottom)) + &text((at, bottom + 16.0), "middle", &tick);
        let middle = f64::midpoint(self.pixels[0], self.pixels[1]);
        self.ticks().map(tick).collect::<String>() + &text((middle, bottom + 35.0), "middle", label)
    }
}

fn text((x, y): (f64, f64), anchor: &str, words: &str) -> String {
    format!("<text x=\"{x:.1}\" y=\"{y:.1}\" text-anchor=\"{anchor}\">{}</text>\n", escape(words))
}

fn grid((x1, y1): (f64, f64), (x2, y2): (f64, f64)) -> String {
    format!("<line class=\"grid\" x1=\"{x1:.1}\" y1=\"{y1:.1}\" x2=\"{x2:.1}\" y2=\"{y2:.1}\"/>")
}

fn stroke(class: &str, line: &[(f64, f64)], dots: &[(f64, f64)]) -> String {
    let line: String = line.iter().map(|(x, y)| format!("{x:.1},{y:.1} ")).collect();
    let dots: String = dots.iter().map(|(x, y)| format!("<circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"3.5\"/>")).collect();
    format!("<g class=\"{class}\"><polyline points=\"{line}\"/>{dots}</g>\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_axis_spans_its_values_in_round_steps() {
        let axis = Axis::new([0.62, 0.81].into_iter(), 100.0, 600.0);
        assert!(axis.ticks().map(|tick| tick.1).eq(["0.60", "0.65", "0.70", "0.75", "0.80", "0.85"]));
        assert!((axis.place(0.7) - 300.0).abs() < 1e-6);
    }
}
