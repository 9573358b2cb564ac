//! HTML and Markdown as the words that a reader sees.

use std::borrow::Cow;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::html;
use crate::contract::BodyFormat;

/// Stands for a block of code, whose presence says more than its tokens do.
const CODE: &[u8] = b"\ncodeblock\n";

/// A body without its markup. A line break ends each block.
#[derive(Debug, Default)]
pub struct Plain<'a> {
    pub text: Cow<'a, str>,
    /// Where its links lead.
    pub links: Vec<String>,
}

impl<'a> Plain<'a> {
    pub fn new(body: &'a str, format: BodyFormat) -> Self {
        let read = match format {
            BodyFormat::Plain => return Self { text: body.into(), links: Vec::new() },
            BodyFormat::Html => html::read,
            BodyFormat::Markdown => |markdown: &str, reader: &mut Reader| reader.markdown(markdown),
        };
        let mut reader = Reader { text: Vec::with_capacity(body.len()), ..Reader::default() };
        read(body, &mut reader);
        let text = String::from_utf8(reader.text).unwrap_or_else(|cut| String::from_utf8_lossy(cut.as_bytes()).into());
        Self { text: text.into(), links: reader.links }
    }
}

#[derive(Default)]
pub(super) struct Reader {
    /// UTF-8 once it is whole: the HTML tokeniser may hand over a character in pieces.
    text: Vec<u8>,
    pub links: Vec<String>,
    /// Inside code, a script or a style sheet.
    hidden: bool,
}

impl Reader {
    pub fn words(&mut self, words: &[u8]) {
        if !self.hidden {
            // In markup a line break is only a space.
            self.text.extend(words.iter().map(|&byte| if byte == b'\n' { b' ' } else { byte }));
        }
    }

    pub fn tag(&mut self, name: &[u8], opens: bool) {
        match name {
            b"pre" if opens => self.code(),
            b"pre" | b"script" | b"style" => self.hidden = opens,
            b"p" | b"br" | b"li" | b"div" | b"blockquote" | b"tr" | b"td" | b"th" | [b'h', _] => self.text.push(b'\n'),
            _ => {}
        }
    }

    fn code(&mut self) {
        self.text.extend(CODE);
        self.hidden = true;
    }

    fn markdown(&mut self, markdown: &str) {
        for event in Parser::new(markdown) {
            match event {
                Event::Text(words) | Event::Code(words) => self.words(words.as_bytes()),
                Event::Html(tags) | Event::InlineHtml(tags) => html::read(&tags, self),
                Event::Start(Tag::Link { dest_url, .. }) => self.links.push(dest_url.into_string()),
                Event::Start(Tag::CodeBlock(_)) => self.code(),
                Event::End(TagEnd::CodeBlock) => self.hidden = false,
                Event::End(TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::Item) | Event::HardBreak => {
                    self.text.push(b'\n');
                }
                Event::SoftBreak => self.text.push(b' '),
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

    proptest::proptest! {
        #[test]
        fn broken_markup_is_still_text(body in "(</?|>|&#?|;|=|\"|<!--|<!\\[CDATA\\[|</?(a href|pre|script|title)>?|`|\\PC|\\s|é){0,40}") {
            for format in [BodyFormat::Html, BodyFormat::Markdown] {
                assert!(body.contains(['\u{fffd}', '#']) || !Plain::new(&body, format).text.contains('\u{fffd}'));
            }
        }
    }

    #[test]
    fn plain_text_keeps_its_angle_brackets() {
        assert_eq!(Plain::new("is a<b or <i>?", BodyFormat::Plain).text, "is a<b or <i>?");
    }
}
