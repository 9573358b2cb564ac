//! The part of a question that the encoder reads.

use super::wordpiece::{Token, WordPiece};
use crate::threads::Thread;

pub const MAX_TOKENS: usize = 96;
const MAX_TITLE_TOKENS: usize = 44;
const MAX_TOPIC_TOKENS: usize = 8;
/// The start token and a separator after each part.
const MARKER_TOKENS: usize = 4;

#[derive(Clone)]
pub struct Excerpt {
    pub title: Vec<Token>,
    pub body: Vec<Token>,
    /// The category and tags.
    pub topic: Vec<Token>,
}

impl Excerpt {
    pub fn new<A: Default>(thread: &Thread<A>, wordpiece: &WordPiece, max_tokens: usize) -> Self {
        let (title, body) = (wordpiece.tokens(&thread.plain_title()), wordpiece.tokens(&thread.plain_body().text));
        // Some platforms fill the body with the title.
        let body = body.strip_prefix(&title[..]).unwrap_or(&body);
        let title = shorten(&title, MAX_TITLE_TOKENS, wordpiece.question_mark);
        let topics = std::iter::once(&thread.category).chain(&thread.tags);
        let topic = Vec::from_iter(topics.flat_map(|topic| wordpiece.tokens(topic)).take(MAX_TOPIC_TOKENS));
        let room = max_tokens.saturating_sub(MARKER_TOKENS + title.len() + topic.len());
        Self { body: shorten(body, room, wordpiece.question_mark), title, topic }
    }

    pub fn tokens(&self, wordpiece: &WordPiece) -> Vec<Token> {
        let mut tokens = vec![wordpiece.start];
        for part in [&self.title, &self.body, &self.topic].into_iter().filter(|part| !part.is_empty()) {
            tokens.extend(part);
            tokens.push(wordpiece.separator);
        }
        tokens
    }
}

/// Keeps the tokens nearest to where people say what they want: before a question mark, at the end, and at the start.
fn shorten(tokens: &[Token], room: usize, question_mark: Token) -> Vec<Token> {
    let (mut next_mark, mut marks_ahead) = (usize::MAX, 0_usize);
    let mut ranked = Vec::with_capacity(tokens.len());
    for (from_end, (index, &token)) in tokens.iter().enumerate().rev().enumerate() {
        if token == question_mark {
            (next_mark, marks_ahead) = (index, marks_ahead + 1);
        }
        // Later questions come first, so that a cut leaves a few whole ones and not the ends of many.
        let to_mark = (next_mark - index).saturating_add(3 * marks_ahead.saturating_sub(1));
        ranked.push((to_mark.min(from_end * 3 / 2).min(index * 2), index));
    }
    ranked.sort_unstable();
    ranked.truncate(room);
    ranked.sort_unstable_by_key(|&(_, index)| index);
    ranked.into_iter().map(|(_, index)| tokens[index]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_text_keeps_its_start_its_end_and_the_question_between() {
        let tokens = Vec::from_iter(0..1000);
        let kept = shorten(&tokens, 13, 500);
        assert_eq!(kept, [0, 1, 2, 495, 496, 497, 498, 499, 500, 996, 997, 998, 999]);
        assert_eq!(shorten(&tokens[..10], 13, 500), tokens[..10]);
    }
}
