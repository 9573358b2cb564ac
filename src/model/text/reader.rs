//! Turns HTML or Markdown into text, and notes which stretches of it the markup sets apart.

use std::ops::Range;

use compact_str::CompactString;
use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::html::{self, Sink};
use super::{signature, stray};

/// Stands for a block of code, whose presence says more than its tokens do.
const CODE: &[u8] = b"\ncodeblock\n";

/// Elements nested deeper than this are read as ordinary text, which bounds the search for each end tag.
const MAX_DEPTH: usize = 32;

/// A stretch of the text that may not be the writer's own words.
#[derive(Clone, Debug)]
pub struct Span {
    pub range: Range<usize>,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Marked as someone else's post.
    QuotedPost,
    /// Usually another's words, though some people set their own question apart like this.
    Quote,
    Heading(u8),
    /// A line in bold, which many templates have for a heading.
    Bold,
    CheckItem,
    /// What a form puts in a field that was left empty.
    Placeholder,
    Signature,
}

/// What to do with an element's content once it turns out to be closed. An element left open changes nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Element {
    Span(Role),
    Code,
    Hidden,
    /// A preview of another page, of which only the link is the writer's.
    Preview,
    Link,
}

struct Open {
    name: CompactString,
    /// How many ordinary elements of the same name are open inside it.
    nested: usize,
    element: Element,
    /// The lengths of the reader's text, links and spans when it opened.
    text: usize,
    links: usize,
    spans: usize,
}

#[derive(Default)]
pub struct Reader {
    /// UTF-8 once it is whole. A line break ends each block.
    pub text: Vec<u8>,
    /// Where each link starts in the text, and where it leads.
    pub links: Vec<(usize, String)>,
    pub spans: Vec<Span>,
    open: Vec<Open>,
}

impl Sink for Reader {
    fn words(&mut self, mut words: &[u8]) {
        if let Some(signature) = words.strip_prefix(signature::DELIMITER) {
            self.text.extend(signature::DELIMITER);
            words = signature;
        }
        // In markup a line break is only a space.
        self.text.extend(words.iter().map(|&byte| if byte == b'\n' { b' ' } else { byte }));
    }

    fn tag(&mut self, tag: &html::Tag) {
        let name = &tag.name[..];
        if !tag.opens {
            self.close(name);
        }
        if matches!(name, b"p" | b"br" | b"li" | b"div" | b"blockquote" | b"aside" | b"tr" | b"td" | b"th" | [b'h', _])
        {
            self.text.push(b'\n');
        }
        if !tag.opens {
            return;
        }
        if tag.input_type == b"checkbox" || tag.class.starts_with(b"chcklst-box") {
            self.text.extend(b"[ ] ");
        }
        self.open(name, element(tag));
        if name == b"a" && !tag.href.is_empty() {
            self.links.push((self.text.len(), String::from_utf8_lossy(&tag.href).into_owned()));
        }
        if matches!(name, b"pre" | b"script" | b"style") {
            // This goes with the content if the element is closed. If not, the writer was talking about the tag.
            self.text.extend([b"<", name, b">"].into_iter().flatten());
        }
    }
}

fn element(tag: &html::Tag) -> Option<Element> {
    let by_class = |class: &[u8]| match (&tag.name[..], class) {
        (b"aside" | b"div", b"onebox" | b"lazyYT" | b"lazy-video-container") | (b"a", b"inline-onebox") => {
            Some(Element::Preview)
        }
        (b"div" | b"a", b"lightbox-wrapper" | b"lightbox" | b"poll-info") => Some(Element::Hidden),
        (b"aside" | b"div" | b"blockquote", b"quote" | b"gmail_quote" | b"bbCodeBlock--quote" | b"ipsQuote") => {
            Some(Element::Span(Role::QuotedPost))
        }
        _ => class.ends_with(b"signature").then_some(Element::Span(Role::Signature)),
    };
    tag.class.split(u8::is_ascii_whitespace).filter(|class| !class.is_empty()).find_map(by_class).or(match tag.name[..]
    {
        [b'h', level @ b'1'..=b'6'] => Some(Element::Span(Role::Heading(level - b'0'))),
        ref name => match name {
            b"a" => Some(Element::Link),
            b"pre" => Some(Element::Code),
            b"script" | b"style" => Some(Element::Hidden),
            b"blockquote" => Some(Element::Span(Role::Quote)),
            b"strong" | b"b" => Some(Element::Span(Role::Bold)),
            _ => None,
        },
    })
}

impl Reader {
    pub fn with_capacity(bytes: usize) -> Self {
        Self { text: Vec::with_capacity(bytes), ..Self::default() }
    }

    pub fn html(&mut self, html: &str) {
        html::read(&stray::escape_in_html(html), self);
    }

    pub fn markdown(&mut self, markdown: &str) {
        // A block of HTML comes a line at a time, but a comment or a tag may span several.
        let mut block = String::new();
        for event in Parser::new(&stray::escape_in_markdown(markdown)) {
            match event {
                Event::Text(words) | Event::Code(words) => self.words(words.as_bytes()),
                Event::Html(line) => block.push_str(&line),
                Event::InlineHtml(tag) => html::read(&tag, self),
                Event::End(TagEnd::HtmlBlock) => {
                    self.html(&std::mem::take(&mut block));
                    self.text.push(b'\n');
                }
                Event::Start(tag) => self.start(tag),
                Event::End(tag) => self.end(tag),
                Event::HardBreak => self.text.push(b'\n'),
                Event::SoftBreak => self.text.push(if self.ends_bold_line() { b'\n' } else { b' ' }),
                _ => {}
            }
        }
    }

    /// Markdown's elements go by their marks, so that no HTML tag closes one.
    fn start(&mut self, tag: Tag) {
        match tag {
            Tag::Link { dest_url, .. } => {
                self.open(b"[", Some(Element::Link));
                self.links.push((self.text.len(), dest_url.into_string()));
            }
            Tag::Image { .. } => self.open(b"!", Some(Element::Hidden)),
            Tag::CodeBlock(_) => self.open(b"`", Some(Element::Code)),
            Tag::BlockQuote(_) => self.open(b">", Some(Element::Span(Role::Quote))),
            Tag::Heading { level, .. } => self.open(b"#", Some(Element::Span(Role::Heading(level as u8)))),
            Tag::Strong => self.open(b"*", Some(Element::Span(Role::Bold))),
            Tag::List(_) if !self.text.ends_with(b"\n") => self.text.push(b'\n'),
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Link => self.close(b"["),
            TagEnd::Image => self.close(b"!"),
            TagEnd::CodeBlock => self.close(b"`"),
            TagEnd::BlockQuote(_) => self.close(b">"),
            TagEnd::Strong => self.close(b"*"),
            TagEnd::Heading(_) | TagEnd::Paragraph | TagEnd::Item => {
                self.close(b"#");
                // A tag in a sentence hides nothing beyond its paragraph.
                self.open.retain(|open| matches!(open.element, Element::Span(_) | Element::Preview));
                self.text.push(b'\n');
            }
            _ => {}
        }
    }

    fn ends_bold_line(&self) -> bool {
        self.spans.last().is_some_and(|span| span.role == Role::Bold && span.range.end == self.text.len())
    }

    fn open(&mut self, name: &[u8], element: Option<Element>) {
        let starts_line = self.text.last().is_none_or(|&byte| byte == b'\n');
        let element = element.filter(|&element| element != Element::Span(Role::Bold) || starts_line);
        if let Some(element) = element.filter(|_| self.open.len() < MAX_DEPTH) {
            let (text, links, spans) = (self.text.len(), self.links.len(), self.spans.len());
            self.open.push(Open { name: CompactString::from_utf8_lossy(name), nested: 0, element, text, links, spans });
        } else if let Some(open) = self.open.iter_mut().rfind(|open| open.name.as_bytes() == name) {
            open.nested += 1;
        }
    }

    fn close(&mut self, name: &[u8]) {
        let Some(depth) = self.open.iter().rposition(|open| open.name.as_bytes() == name) else { return };
        let Open { nested, element, text, links, spans, .. } = self.open[depth];
        if nested > 0 {
            return self.open[depth].nested -= 1;
        }
        self.open.truncate(depth);
        match element {
            Element::Span(role) => self.spans.push(Span { range: text..self.text.len(), role }),
            // A link without words is a picture.
            Element::Link if self.text[text..].trim_ascii().is_empty() => self.links.truncate(links),
            Element::Link => {}
            Element::Code | Element::Hidden | Element::Preview => {
                self.text.truncate(text);
                self.spans.truncate(spans);
                self.links.truncate(links + usize::from(element == Element::Preview));
                self.links.iter_mut().skip(links).for_each(|(at, _)| *at = text);
                if element == Element::Code {
                    self.text.extend(CODE);
                }
            }
        }
    }
}
