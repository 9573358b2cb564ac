//! Tells the headings of a form or template from those that the writer chose.

use super::own_words::asks;
use super::reader::{Role, Span};

/// GitHub's issue and discussion forms write each field's label at this level.
const LABEL: Role = Role::Heading(3);

/// Each sign alone is common in posts that people lay out themselves.
const SIGNS_OF_A_FORM: usize = 2;

/// The spans are in order, and `own` is the text outside them.
pub fn is_form(text: &str, spans: &[Span], own: &str, has_comment: bool) -> bool {
    let has = |role| spans.iter().any(|span| span.role == role);
    let mut headings = spans.iter().filter(|span| is_heading(span));
    let Some(first) = headings.next() else { return false };
    let is_field = |span: &&Span| is_heading(span) || span.role == Role::CheckItem;
    let opens_with_field =
        spans.first().filter(is_field).is_some_and(|span| text[..span.range.start].trim().is_empty());
    let signs = [first.role == LABEL, headings.next().is_some(), has_comment || has(Role::CheckItem), asks(own)];
    let has_signs = signs.into_iter().filter(|&sign| sign).count() >= SIGNS_OF_A_FORM;
    has(Role::Placeholder) || (opens_with_field && has_signs && !own.trim().is_empty())
}

pub fn is_heading(span: &Span) -> bool {
    matches!(span.role, Role::Heading(_) | Role::Bold)
}
