//! The five social signals of Zhou, Si, Chang, King and Lyu (AAAI 2012).

mod ranking;

pub use ranking::{Ballot, Ranking};

use serde::{Deserialize, Serialize};

use crate::contract::Orientation::{self, Objective, Subjective};
use crate::contract::Signals;
use crate::model::text::Plain;
use crate::settings::SignalSettings;

/// What the community did with a thread: everything that the signals are read from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    /// Answers written by people.
    pub answers: u32,
    /// Unknown unless an answer reports them.
    pub likes: Option<Share>,
    pub votes: Option<Share>,
    /// The most likes of any answer but the best.
    pub rival_likes: Option<u32>,
    /// The best answer cites an outside source.
    pub sourced: bool,
    pub poll: bool,
}

/// The best answer's part of the thread's likes or votes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Share {
    pub best: u32,
    pub total: u64,
}

impl Tally {
    /// As if so many of its answers had not been written. If that is all of them, their likes and votes go too.
    pub fn without(self, chatter: u32) -> Self {
        match self.answers.saturating_sub(chatter) {
            0 => Self { poll: self.poll, ..Self::default() },
            // The one answer that is left had rivals only in the chatter.
            1 if chatter > 0 => Self { answers: 1, rival_likes: None, ..self },
            answers => Self { answers, ..self },
        }
    }

    pub fn signals(&self, settings: &SignalSettings) -> Signals {
        Signals([
            self.like(settings),
            self.vote(settings),
            self.sourced.then_some(Objective),
            self.poll.then_some(Subjective),
            (self.answers >= settings.theta).then_some(Subjective),
        ])
    }

    /// Subjective if the best answer has at most the mean likes, objective if it has α times its rival's.
    fn like(&self, settings: &SignalSettings) -> Option<Orientation> {
        let Share { best, total } = self.likes?;
        let ordinary = u64::from(best) * u64::from(self.answers) <= total;
        let outstanding = self.rival_likes.is_some_and(|rival| f64::from(best) >= settings.alpha * f64::from(rival));
        either(ordinary, outstanding)
    }

    /// Subjective if the best answer has at most β of the votes, objective if it has at least γ.
    fn vote(&self, settings: &SignalSettings) -> Option<Orientation> {
        let Share { best, total } =
            self.votes.or(self.likes).filter(|share| share.total >= settings.min_votes.max(1))?;
        let share = f64::from(best) / total as f64;
        either(share <= settings.beta, share >= settings.gamma)
    }
}

fn either(subjective: bool, objective: bool) -> Option<Orientation> {
    (subjective != objective).then_some(if subjective { Subjective } else { Objective })
}

/// Whether a tag, or any level of a category such as `Fun > Polls`, marks the question as a poll.
pub fn is_poll(category: &str, tags: &[String], settings: &SignalSettings) -> bool {
    let mut names = category.split('>').chain(tags.iter().map(String::as_str));
    names.any(|name| settings.poll_tags.iter().any(|tag| tag.eq_ignore_ascii_case(name.trim())))
}

/// Whether an answer's sources or links leave the platform's own hosts. A picture is no source.
pub fn cites_source(body: &Plain, sources: &[String], settings: &SignalSettings) -> bool {
    let is_own = |host: &str| {
        let parents = host.match_indices('.').map(|(dot, _)| &host[dot + 1..]);
        parents.chain([host]).any(|domain| settings.own_hosts.iter().any(|own| own.eq_ignore_ascii_case(domain)))
    };
    let texts = sources.iter().map(String::as_str).chain(body.citing());
    texts.flat_map(addresses).any(|(host, rest)| !is_own(host) && !is_picture(rest))
}

/// The host of each address in a text, and all the text that follows it.
fn addresses(text: &str) -> impl Iterator<Item = (&str, &str)> {
    memchr::memmem::find_iter(text.as_bytes(), "://").filter_map(|at| {
        let address = &text[at + 3..];
        let host = address.split(|c: char| !(c.is_alphanumeric() || c == '.' || c == '-')).next()?;
        Some((host.trim_end_matches('.'), &address[host.len()..])).filter(|(host, _)| host.contains('.'))
    })
}

fn is_picture(after_host: &str) -> bool {
    const PICTURES: [&str; 9] = ["png", "jpg", "jpeg", "gif", "webp", "svg", "bmp", "avif", "heic"];
    // A colon ends the path too, so that addresses in a row are each read once.
    let path = after_host.trim_start_matches(|c: char| c == ':' || c.is_ascii_digit());
    let path = path.split(|c: char| c.is_whitespace() || "?#:[]<>\"".contains(c)).next().unwrap_or(path);
    let extension = path.trim_end_matches(|c: char| !c.is_ascii_alphanumeric()).rsplit_once('.');
    extension.is_some_and(|(_, extension)| PICTURES.iter().any(|picture| picture.eq_ignore_ascii_case(extension)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contract::{BodyFormat, Id, Signal};
    use crate::settings::Settings;

    /// The signals for answers with these likes, with α 2, β 0.35, γ 0.8 and θ 5.
    fn signals(likes: &[u32], accepted: Option<u64>) -> Signals {
        let mut ranking = Ranking::default();
        for (index, &likes) in (0..).zip(likes) {
            ranking.set(&Id::from(index), Some(Ballot { likes: Some(likes), ..Ballot::default() }));
        }
        ranking.tally(accepted.map(Id::from).as_ref(), false).signals(&Settings::default().signals)
    }

    #[test]
    fn like_compares_the_best_answer_with_the_mean_and_its_rival() {
        let like = |likes, accepted| signals(likes, accepted).get(Signal::Like);
        assert_eq!(like(&[6, 3], None), Some(Objective));
        assert_eq!(like(&[5, 3], None), None);
        assert_eq!(like(&[5, 3], Some(1)), Some(Subjective));
        assert_eq!(like(&[9], None), Some(Subjective));
        assert_eq!(like(&[0, 0], None), None);
    }

    #[test]
    fn vote_uses_the_share_of_likes_where_there_are_no_votes() {
        let vote = |likes| signals(likes, None).get(Signal::Vote);
        assert_eq!(vote(&[4, 1]), Some(Objective));
        assert_eq!(vote(&[3, 1]), None);
        assert_eq!(vote(&[1, 1, 1]), Some(Subjective));
        assert_eq!(vote(&[1]), None);
    }

    #[test]
    fn many_answers_say_subjective_and_few_say_nothing() {
        assert_eq!(signals(&[0; 5], None).get(Signal::AnswerNumber), Some(Subjective));
        assert_eq!(signals(&[0; 4], None).get(Signal::AnswerNumber), None);
    }

    #[test]
    fn unknown_likes_abstain() {
        let mut ranking = Ranking::default();
        ranking.set(&Id::from(1), Some(Ballot::default()));
        assert_eq!(ranking.tally(None, false).signals(&Settings::default().signals), Signals::default());
    }

    #[test]
    fn only_links_that_leave_the_platform_are_sources() {
        let settings = SignalSettings { own_hosts: vec!["qa.example".into()], ..Settings::default().signals };
        let cites = |body| cites_source(&Plain::new(body, BodyFormat::Html), &[], &settings);
        assert!(cites("<a href='https://notqa.example/a'>this</a>"));
        assert!(cites("see http://wiki.example."));
        assert!(!cites("<a href='https://Meta.QA.example/a'>this</a> <a href='/q/1'>and this</a>"));
        assert!(!cites("<img src='https://images.example/a.png'>"));
    }

    #[test]
    fn pictures_and_quoted_links_are_no_sources() {
        use BodyFormat::{Html, Markdown, Plain as Text};
        let cites = |body, format| cites_source(&Plain::new(body, format), &[], &Settings::default().signals);
        for (body, format) in [
            ("<a href='https://pics.example/view/7'><img src='/7.png'></a>", Html),
            ("<a href='https://pics.example:8443/7.JPG?w=80'>my desk</a>", Html),
            ("<blockquote><a href='https://wiki.example'>it says</a></blockquote>No.", Html),
            ("<blockquote>See https://wiki.example</blockquote>", Html),
            ("Mine.<div class='signature'><a href='https://blog.example'>My blog</a></div>", Html),
            ("[![desk](https://pics.example/7)](https://pics.example/view/7)", Markdown),
            ("> [it says](https://wiki.example)\n\nNo.", Markdown),
            ("Look (https://pics.example/7.png).", Text),
            ("> See https://wiki.example\nNo.", Text),
        ] {
            assert!(!cites(body, format), "{body}");
        }
        assert!(cites("<blockquote>Boil it.</blockquote><a href='https://wiki.example/tea'>Source</a>", Html));
        assert!(cites("<aside class='onebox'><a href='https://wiki.example/tea'>Tea</a></aside>", Html));
        assert!(cites("https://wiki.example/tea shows tea.png", Text));
    }
}
