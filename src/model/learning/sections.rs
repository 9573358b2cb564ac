//! Keeps unlike traffic within one community from teaching its topics as classes.
//!
//! Where a mostly subjective site shares a community with a mostly objective one, Naive Bayes learns to tell the sites
//! apart, and then overrules the base on each one's rarer class. So weak labels are taught relative to their section,
//! as in a fixed-effects regression: every section is shifted to the same mean, and only differences within one remain.

use serde::{Deserialize, Serialize};

use crate::contract::Id;

/// Beyond this, a new section takes the place of the one with the fewest lessons.
const MAX_SECTIONS: usize = 128;

/// A mean follows about this many of the latest lessons.
const MEMORY: u32 = 2000;

/// A section with this many lessons is shifted halfway.
const HALFWAY: f64 = 5.0;

/// A hash of a thread's category, and of any prefix that its id has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Section(u32);

impl Section {
    pub fn of(thread: &Id, category: &str) -> Self {
        let (_, question) = thread.split();
        Self(murmur2::murmur2(category.as_bytes(), murmur2::murmur2(prefix(question.as_str()).as_bytes(), 0)))
    }
}

/// What `import --id-prefix` may have put in front of an id: all up to a colon or a slash, or else all before a number.
fn prefix(id: &str) -> &str {
    let before_number = id.trim_end_matches(|letter: char| letter.is_ascii_digit());
    match id.rfind([':', '/']) {
        Some(end) => &id[..end],
        None if before_number == id || before_number.contains(|letter: char| letter.is_ascii_digit()) => "",
        None => before_number,
    }
}

/// The mean lean of the weak labels for each view.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Mean {
    lessons: u32,
    leans: [f64; 2],
}

impl Mean {
    fn add(&mut self, leans: [f64; 2]) {
        self.lessons = MEMORY.min(self.lessons + 1);
        self.leans.iter_mut().zip(leans).for_each(|(mean, lean)| *mean += (lean - *mean) / f64::from(self.lessons));
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sections {
    each: Vec<(Section, Mean)>,
    /// Of all that was taught, after its shift. While there is only one section it is that one's, so nothing shifts.
    taught: Mean,
}

impl Sections {
    /// Notes a lesson's leans, and says what to add to them.
    pub fn shift(&mut self, section: Section, leans: [f64; 2]) -> [f64; 2] {
        let known = self.each.iter().position(|&(known, _)| known == section);
        let place = known.unwrap_or_else(|| self.admit(section));
        let own = &mut self.each[place].1;
        let trust = f64::from(own.lessons) / (f64::from(own.lessons) + HALFWAY);
        let shift = [0, 1].map(|view| trust * (self.taught.leans[view] - own.leans[view]));
        own.add(leans);
        self.taught.add([0, 1].map(|view| leans[view] + shift[view]));
        shift
    }

    fn admit(&mut self, section: Section) -> usize {
        if self.each.len() == MAX_SECTIONS {
            let least = (0..self.each.len()).min_by_key(|&place| self.each[place].1.lessons);
            self.each.swap_remove(least.unwrap_or(0));
        }
        self.each.push((section, Mean::default()));
        self.each.len() - 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_is_found_only_where_an_id_plainly_has_one() {
        let ids = ["beer:7", "site-2/e799b7", "beer7", "7", "e799b7f2a16d", "550e8400-e29b-41d4-a716-446655440000"];
        assert_eq!(ids.map(prefix), ["beer", "site-2", "beer", "", "", ""]);
    }

    #[test]
    fn one_section_is_never_shifted_and_a_later_one_is_shifted_to_its_level() {
        let mut sections = Sections::default();
        assert!((0..3000).all(|lesson| sections.shift(Section(1), [f64::from(lesson % 3); 2]) == [0.0; 2]));
        let [shift, _] = (0..500).fold([0.0; 2], |_, _| sections.shift(Section(2), [-1.0; 2]));
        assert!((shift - 2.0).abs() < 0.1, "{shift}");
    }
}
