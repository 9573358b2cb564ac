//! Labelling in the terminal.

use std::io::{BufRead, Write};

use anyhow::Result;

use super::{Ticket, sheet};
use crate::cli::terminal::visible;
use crate::contract::{Event, Judgement};
use crate::review::Excerpt;

const GUIDE: &str = "\
Subjective: the asker wants opinions, advice or experiences.
Objective: the asker wants facts that a reference could settle.
Skip only a post that asks nothing or that you cannot read: skipping hard ones flatters the measured accuracy.";

const KEYS: &str = "s subjective, o objective, Enter skip, b back, q quit > ";

/// Hands each label to `send` as it is given, so that nothing is lost by leaving. Returns how many stand.
pub(super) fn ask(
    questions: &[(Ticket, Excerpt)],
    input: &mut impl BufRead,
    screen: &mut impl Write,
    mut send: impl FnMut(Event) -> Result<()>,
) -> Result<usize> {
    let (mut place, mut is_labelled) = (0, vec![false; questions.len()]);
    writeln!(screen, "{GUIDE}")?;
    while let Some((ticket, Excerpt { title, body })) = questions.get(place) {
        let community = ticket.thread.split().0.map(|name| format!(" in {name}")).unwrap_or_default();
        // The bar keeps a post from passing for a prompt.
        let post = format!("{} of {}{community}\n{title}\n{body}", place + 1, questions.len());
        write!(screen, "\n{}\n{KEYS}", visible(&post.trim_end().replace("\r\n", "\n")).replace('\n', "\n| "))?;
        let mut typed = Vec::new();
        if input.read_until(b'\n', &mut typed)? == 0 {
            break;
        }
        let judgement = match String::from_utf8_lossy(&typed).trim().to_lowercase().as_str() {
            "q" => break,
            "b" => {
                place = place.saturating_sub(1);
                continue;
            }
            // Skipping on a second visit takes the first label back.
            "" => is_labelled[place].then_some(Judgement::None),
            word => match sheet::judgement(word) {
                None => continue,
                judgement => judgement,
            },
        };
        if let Some(judgement) = judgement {
            send(ticket.labelled(judgement))?;
            is_labelled[place] = judgement != Judgement::None;
        }
        place += 1;
    }
    Ok(is_labelled.into_iter().filter(|&is_labelled| is_labelled).count())
}
