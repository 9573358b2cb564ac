//! HTML and Markdown as the words that a reader sees.

use std::borrow::Cow;
use std::convert::Infallible;

use html5gum::emitters::callback::{CallbackEmitter, CallbackEvent};
use html5gum::{Span, Tokenizer};
use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use crate::contract::BodyFormat;

/// Stands for a block of code, whose presence says more than its tokens do.
const CODE: &str = "\ncodeblock\n";

/// A body without its markup. A line break ends each block.
#[derive(Debug, Default)]
pub struct Plain<'a> {
    pub text: Cow<'a, str>,
    /// Where its links lead.
    pub links: Vec<String>,
}

impl<'a> Plain<'a> {
    pub fn new(body: &'a str, format: BodyFormat) -> Self {
        let mut reader = Reader::default();
        match format {
            BodyFormat::Plain => return Self { text: body.into(), links: Vec::new() },
            BodyFormat::Html => reader.html(body),
            BodyFormat::Markdown => reader.markdown(body),
        }
        Self { text: reader.text.into(), links: reader.links }
    }
}

#[derive(Default)]
struct Reader {
    text: String,
    links: Vec<String>,
    /// Inside code, a script or a style sheet.
    hidden: bool,
}

impl Reader {
    fn words(&mut self, words: &str) {
        if !self.hidden {
            // In markup a line break is only a space.
            for (index, line) in words.split('\n').enumerate() {
                self.text.extend((index > 0).then_some(' '));
                self.text.push_str(line);
            }
        }
    }

    fn code(&mut self) {
        self.text.push_str(CODE);
        self.hidden = true;
    }

    fn tag(&mut self, name: &[u8], opens: bool) {
        match name {
            b"pre" if opens => self.code(),
            b"pre" | b"script" | b"style" => self.hidden = opens,
            b"p" | b"br" | b"li" | b"div" | b"blockquote" | b"tr" | b"td" | b"th" | [b'h', _] => self.text.push('\n'),
            _ => {}
        }
    }

    fn html(&mut self, html: &str) {
        self.text.reserve(html.len());
        let mut in_href = false;
        let mut emitter = CallbackEmitter::new(|event: CallbackEvent<'_>, _: Span<()>| -> Option<Infallible> {
            match event {
                CallbackEvent::OpenStartTag { name } => self.tag(name, true),
                CallbackEvent::EndTag { name } => self.tag(name, false),
                CallbackEvent::AttributeName { name } => in_href = name == b"href",
                CallbackEvent::AttributeValue { value } if in_href => {
                    self.links.push(String::from_utf8_lossy(value).into_owned());
                }
                CallbackEvent::String { value } => self.words(&String::from_utf8_lossy(value)),
                _ => {}
            }
            None
        });
        emitter.naively_switch_states(true);
        let Ok(()) = Tokenizer::new_with_emitter(html, emitter).finish();
    }

    fn markdown(&mut self, markdown: &str) {
        self.text.reserve(markdown.len());
        for event in Parser::new(markdown) {
            match event {
                Event::Text(words) | Event::Code(words) => self.words(&words),
                Event::Html(html) | Event::InlineHtml(html) => self.html(&html),
                Event::Start(Tag::Link { dest_url, .. }) => self.links.push(dest_url.into_string()),
                Event::Start(Tag::CodeBlock(_)) => self.code(),
                Event::End(TagEnd::CodeBlock) => self.hidden = false,
                Event::End(TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::Item) | Event::HardBreak => {
                    self.text.push('\n');
                }
                Event::SoftBreak => self.text.push(' '),
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(plain: &Plain) -> Vec<String> {
        plain.text.lines().map(|line| line.trim().to_owned()).filter(|line| !line.is_empty()).collect()
    }

    #[test]
    fn html_and_markdown_read_alike() {
        let html = "<p>Is <b>caf&eacute;</b>\n<a href='https://a.example/x'>good</a>?</p><pre>x = 1</pre>\
                    <script>if (a<b) run()</script><img src='https://b.example/i.png'><p>Thanks</p>";
        let markdown = "Is **café**\n[good](https://a.example/x)?\n\n    x = 1\n\nThanks";
        for plain in [Plain::new(html, BodyFormat::Html), Plain::new(markdown, BodyFormat::Markdown)] {
            assert_eq!(lines(&plain), ["Is café good?", "codeblock", "Thanks"]);
            assert_eq!(plain.links, ["https://a.example/x"]);
        }
    }

    #[test]
    fn plain_text_keeps_its_angle_brackets() {
        assert_eq!(Plain::new("is a<b or <i>?", BodyFormat::Plain).text, "is a<b or <i>?");
    }
}
