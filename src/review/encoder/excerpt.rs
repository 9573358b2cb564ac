//! The part of a question that the encoder reads.

use std::borrow::Cow;

use anyhow::Result;
use memchr::memmem;

use super::tokenizer::{QUESTION_ENDINGS, Token, Tokenizer};
use crate::model::thread::WholeThread;

pub const MAX_TOKENS: usize = 96;
const MAX_TITLE_TOKENS: usize = 44;
const MAX_TOPIC_TOKENS: usize = 8;
/// The start token and a separator after each part.
const MARKER_TOKENS: usize = 4;

/// More text than `shorten` keeps in any one place, and more questions than it keeps.
const PASSAGE_BYTES: usize = 768;
const MAX_QUESTIONS: usize = 16;

#[derive(Clone)]
pub struct Excerpt {
    pub title: Vec<Token>,
    pub body: Vec<Token>,
    /// The category and tags.
    pub topic: Vec<Token>,
}

impl Excerpt {
    /// Nothing for a post with no words, or one that the vocabulary mostly does not know.
    pub fn new<A: Default>(thread: &WholeThread<A>, tokenizer: &Tokenizer, max_tokens: usize) -> Result<Option<Self>> {
        let (title, body) = (thread.plain_title(), thread.plain_body().text);
        let (title, body) = (passages(&title), passages(&body));
        if !title.chars().chain(body.chars()).any(char::is_alphanumeric) {
            return Ok(None);
        }
        let (title, body) = (tokenizer.tokens(&title)?, tokenizer.tokens(&body)?);
        // Some platforms fill the body with the title.
        let body = body.strip_prefix(&title[..]).unwrap_or(&body);
        let ends_question = |token| tokenizer.ends_question(token);
        let title = shorten(&title, MAX_TITLE_TOKENS, ends_question);
        let topic = topic(thread, tokenizer)?;
        let body = shorten(body, max_tokens.saturating_sub(MARKER_TOKENS + title.len() + topic.len()), ends_question);
        let unknown = title.iter().chain(&body).filter(|&&token| token == tokenizer.unknown).count();
        Ok((2 * unknown < title.len() + body.len()).then_some(Self { title, body, topic }))
    }

    pub fn tokens(&self, tokenizer: &Tokenizer) -> Vec<Token> {
        let mut tokens = vec![tokenizer.start];
        for part in [&self.title, &self.body, &self.topic].into_iter().filter(|part| !part.is_empty()) {
            tokens.extend(part);
            tokens.push(tokenizer.separator);
        }
        tokens
    }
}

fn topic<A: Default>(thread: &WholeThread<A>, tokenizer: &Tokenizer) -> Result<Vec<Token>> {
    let names = std::iter::once(&thread.category).chain(&thread.tags).filter(|name| !name.is_empty());
    let mut tokens = Vec::new();
    for name in names.take(MAX_TOPIC_TOKENS) {
        tokens.extend(tokenizer.tokens(&name[..name.floor_char_boundary(PASSAGE_BYTES)])?);
    }
    tokens.truncate(MAX_TOPIC_TOKENS);
    Ok(tokens)
}

/// Leaves out what `shorten` would not keep, so that a long text costs little more to tokenise than a short one.
fn passages(text: &str) -> Cow<'_, str> {
    let text = text.trim();
    if text.len() <= 2 * PASSAGE_BYTES {
        return text.into();
    }
    let ends_of = |ending: &'static str| {
        memmem::rfind_iter(text.as_bytes(), ending).take(MAX_QUESTIONS).map(move |start| start + ending.len())
    };
    let mut ends = Vec::from_iter(QUESTION_ENDINGS.into_iter().flat_map(ends_of));
    ends.sort_unstable();
    ends.drain(..ends.len().saturating_sub(MAX_QUESTIONS));
    let mut covered = text.floor_char_boundary(PASSAGE_BYTES);
    let mut kept = String::from(&text[..covered]);
    for end in ends.into_iter().chain([text.len()]) {
        let start = text.floor_char_boundary(end.saturating_sub(PASSAGE_BYTES));
        if start > covered {
            kept.push(' ');
        }
        kept.push_str(&text[start.max(covered)..end.max(covered)]);
        covered = end.max(covered);
    }
    kept.into()
}

/// Keeps the tokens nearest to where people say what they want: before a question ends, at the end, and at the start.
fn shorten(tokens: &[Token], room: usize, ends_question: impl Fn(Token) -> bool) -> Vec<Token> {
    let (mut next_mark, mut marks_ahead) = (usize::MAX, 0_usize);
    let mut ranked = Vec::with_capacity(tokens.len());
    for (from_end, (index, &token)) in tokens.iter().enumerate().rev().enumerate() {
        if ends_question(token) {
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
        let (tokens, ends_question) = (Vec::from_iter(0..1000), |token| token == 500);
        let kept = shorten(&tokens, 13, ends_question);
        assert_eq!(kept, [0, 1, 2, 495, 496, 497, 498, 499, 500, 996, 997, 998, 999]);
        assert_eq!(shorten(&tokens[..10], 13, ends_question), tokens[..10]);
    }

    #[test]
    fn only_a_few_passages_of_a_huge_text_are_tokenised() {
        for question in ["Which tea?", "哪种茶好喝？", "أي شاي تفضل؟", "お茶は好きでしょうか", "这个茶好喝吗"]
        {
            let filler = "茶壶 is on the shelf. ".repeat(10_000);
            let text = format!("First {filler}{question}{filler} last");
            let kept = passages(&text);
            assert!(kept.starts_with("First") && kept.contains(question) && kept.ends_with("last"), "{question}");
            assert!(kept.len() < 4 * PASSAGE_BYTES);
        }
        assert!(passages(&"why? ".repeat(100_000)).len() < 3 * PASSAGE_BYTES);
    }
}
