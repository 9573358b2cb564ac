//! How version 1 of the stored formats read a body. Its lessons are retracted by reading their texts again, so nothing
//! here may change. Titles were read as they were written.

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::Plain;
use super::html::{self, Sink};
use crate::contract::BodyFormat;

impl<'a> Plain<'a> {
    pub fn as_version_1(body: &'a str, format: BodyFormat) -> Self {
        let mut reader = Reader::default();
        match format {
            BodyFormat::Plain => return Self { text: body.into(), ..Self::default() },
            BodyFormat::Html => html::read(body, &mut reader),
            BodyFormat::Markdown => reader.markdown(body),
        }
        Self { text: String::from_utf8_lossy(&reader.text).into_owned().into(), links: reader.links, unquoted: None }
    }
}

#[derive(Default)]
struct Reader {
    text: Vec<u8>,
    links: Vec<String>,
    hidden: bool,
}

impl Sink for Reader {
    fn words(&mut self, words: &[u8]) {
        if !self.hidden {
            self.text.extend(words.iter().map(|&byte| if byte == b'\n' { b' ' } else { byte }));
        }
    }

    fn tag(&mut self, tag: &html::Tag) {
        match &tag.name[..] {
            b"pre" if tag.opens => self.code(),
            b"pre" | b"script" | b"style" => self.hidden = tag.opens,
            b"p" | b"br" | b"li" | b"div" | b"blockquote" | b"tr" | b"td" | b"th" | [b'h', _] => self.text.push(b'\n'),
            _ => {}
        }
        if !tag.href.is_empty() {
            self.links.push(String::from_utf8_lossy(&tag.href).into_owned());
        }
    }
}

impl Reader {
    fn code(&mut self) {
        self.text.extend(b"\ncodeblock\n");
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
