//! A post as the words that its writer wrote. Stored lessons depend on every detail of this reading.

use std::borrow::Cow;

use super::reader::{Reader, Role, Span};
use super::{own_words, signature};
use crate::contract::BodyFormat;

/// A body without its markup, comments, quoted posts, previews, form headings and signature.
#[derive(Debug, Default)]
pub struct Plain<'a> {
    /// A line break ends each block.
    pub text: Cow<'a, str>,
    /// Where the writer's own links lead.
    pub links: Vec<String>,
    /// The text without its quotes, if it has kept any for want of other words.
    pub(super) unquoted: Option<String>,
}

impl<'a> Plain<'a> {
    pub fn new(body: &'a str, format: BodyFormat) -> Self {
        let unsigned = || &body[..signature::find(body).unwrap_or(body.len())];
        if format == BodyFormat::Plain {
            if is_all_own_words(body.as_bytes()) {
                return Self { text: body.into(), ..Self::default() };
            }
            return own_words::keep(unsigned().into(), Vec::new(), Vec::new(), false);
        }
        let mut reader = Reader::with_capacity(body.len());
        match format {
            // Markdown would take a signature's dashes for the underline of a heading, so they go first.
            BodyFormat::Markdown => reader.markdown(unsigned()),
            _ => reader.html(body),
        }
        let (text, mut spans) = (whole(reader.text), reader.spans);
        if format == BodyFormat::Html {
            spans.extend(signature::find(&text).map(|start| Span { range: start..text.len(), role: Role::Signature }));
        }
        let has_comment = !spans.is_empty() && body.contains("<!--");
        own_words::keep(text.into(), spans, reader.links, has_comment)
    }

    /// A platform that sends HTML bodies escapes its titles too, but puts no tags in them.
    pub fn title(title: &'a str, format: BodyFormat) -> Cow<'a, str> {
        if format != BodyFormat::Html || !title.contains('&') {
            return title.into();
        }
        let mut reader = Reader::with_capacity(title.len());
        reader.html(&title.replace('<', "&lt;"));
        whole(reader.text).into()
    }

    /// The texts in which the writer may have given an address.
    pub fn citing(&self) -> impl Iterator<Item = &str> {
        self.links.iter().map(String::as_str).chain([self.unquoted.as_deref().unwrap_or(&self.text)])
    }
}

/// Whether nothing in plain text begins as a quote, a form's field or a signature does. That is true of most posts,
/// and one pass with no branch in it costs far less than looking at each line.
fn is_all_own_words(text: &[u8]) -> bool {
    let Some(last) = text.last_chunk::<2>() else { return false };
    let threes = text.iter().zip(&text[1..]).zip(&text[2..]);
    let begins = threes.fold(false, |begins, ((&a, &b), &c)| {
        let is = |start: &[u8; 3]| (a == start[0]) & (b == start[1]) & (c == start[2]);
        begins | (a == b'>') | (a == b'[') | ((a == b'-') & (b == b'-')) | is(b"No ") | is(b"Sen") | is(b"Get")
    });
    !begins && !last.contains(&b'>') && last != b"--"
}

fn whole(text: Vec<u8>) -> String {
    String::from_utf8(text).unwrap_or_else(|cut| String::from_utf8_lossy(cut.as_bytes()).into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use BodyFormat::{Html, Markdown, Plain as Text};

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
        fn the_quick_pass_misses_no_convention(body in "((Tea|>|\\[x\\] a|--|-- |No response|Sent via a|Get Outlook for a|Why\\?)\n){0,2}(Tea|>|--|No response|Sent via a|Get Outlook for a)") {
            let by_lines = own_words::keep(body[..signature::find(&body).unwrap_or(body.len())].into(), vec![], vec![], false);
            assert_eq!(Plain::new(&body, Text).text, by_lines.text);
        }

        #[test]
        fn broken_markup_is_still_text(body in "(</?|>|&#?|;|=|\"|<!--|<!\\[CDATA\\[|-->|\\[/?quote\\]|\n(> |### |-- \n)|\\*\\*|</?(a href|pre|script|title|b|h3|blockquote|aside class=onebox)>?|`|\\PC|\\s|é){0,40}") {
            for format in [Html, Markdown, Text] {
                assert!(body.contains(['\u{fffd}', '#']) || !Plain::new(&body, format).text.contains('\u{fffd}'));
            }
        }
    }

    #[test]
    fn plain_text_keeps_its_angle_brackets() {
        assert_eq!(Plain::new("is a<b or <i>?", BodyFormat::Plain).text, "is a<b or <i>?");
    }

    fn read(body: &str, format: BodyFormat) -> String {
        lines(&Plain::new(body, format)).join("|")
    }

    #[test]
    fn only_the_askers_own_words_are_read() {
        for (body, format) in [
            ("<!--\nAny ideas?\n\nTell us!\n-->\nWhy tea?", Markdown),
            ("Why tea? <!-- Any\nideas? -->", Markdown),
            ("> Like milk?\n> > Or not?\n\nWhy tea?", Markdown),
            ("[quote=\"jo, post:2\"]\nLike milk?\n[/quote]\nWhy tea?", Markdown),
            ("### Your question?\n\nWhy tea?", Markdown),
            (
                "### Checks\n\n- [X] I searched\n- [ ] I can help\n\n### Ask\n\nWhy tea?\n\n### More?\n\n_No response_",
                Markdown,
            ),
            ("**What is wrong?**\nWhy tea?\n\n**Any ideas?**\n<!-- Optional -->", Markdown),
            ("Why tea? ![Screenshot at noon](a.png)\r\n-- \r\nJo\r\n\r\nWho dares?", Markdown),
            ("<aside class='quote'><div class='title'>jo:</div><blockquote>Milk?</blockquote></aside>Why tea?", Html),
            ("<p>Why tea?</p><aside class='onebox x'><h3>Best teas?</h3><pre>x</pre><p>Our picks</p></aside>", Html),
            ("Why tea?<div class='lightbox-wrapper'><a><div class='meta'>a.png</div>80×60 2 KB</a></div>", Html),
            ("<h3>Ask</h3><p>Why tea?</p><ul><li><input type=checkbox> I searched</ul>", Html),
            ("&gt; Like milk?<p>Why tea?<p>-- \nJo", Html),
            ("Why tea?<div class='gmail_signature'><div>Jo</div>Who dares?</div>", Html),
            ("Why tea?\n\nSent from my tablet\n\nOn Monday, Jo wrote:\n> Like milk?\n> I do.", Text),
            ("Why tea?\n--\nJo\nWho dares?", Text),
            ("Why tea?\n-----Original Message-----\nLike milk?", Text),
        ] {
            assert_eq!(read(body, format), "Why tea?", "{body}");
        }
        assert_eq!(read("### What happened?\n\nIt broke.\n\n### Version\n\n2", Markdown), "It broke.|2");
    }

    #[test]
    fn the_askers_question_is_never_lost() {
        for (body, format) in [
            ("### Why tea?", Markdown),
            ("## Why tea?\n\nI have always wondered about it.", Markdown),
            ("## Background\n\nI drink a lot.\n\n## Why tea?\n\nThanks.", Markdown),
            ("### Background\n\nI drink a lot.\n\n### Why tea?", Markdown),
            ("> Why tea?", Markdown),
            ("> Closed.\n\n### Why tea?\n\nI drink a lot.\n\n### Notes\n\nNone.", Markdown),
            ("I ran\n```sql\n-- \nselect 1\n```\nWhy tea?", Markdown),
            ("<blockquote>Why tea?</blockquote><p>Thanks!</p>", Html),
            ("<p>After all that, my question is this:</p><blockquote>Why tea?</blockquote>", Html),
            ("I drink a lot.\n--\nWhy tea?", Text),
            ("-- \nWhy tea?", Text),
        ] {
            assert!(read(body, format).contains("Why tea?"), "{body}");
        }
    }

    #[test]
    fn a_stray_tag_hides_nothing() {
        let tags =
            ["<script>", "<STYLE>", "<pre>", "<textarea>", "<!--", "<aside class=onebox>", "<blockquote>", "a<b"];
        for (tag, format) in tags.into_iter().flat_map(|tag| [(tag, Html), (tag, Markdown)]) {
            for body in [format!("I use {tag} a lot.\n\nWhy tea?"), format!("{tag} is odd.\n\nWhy tea?")] {
                assert!(read(&body, format).ends_with("Why tea?"), "{body}");
            }
        }
        assert_eq!(read("A <style> tag.\n\nWhy?\n\nOr </style>", Markdown), "A <style> tag.|Why?|Or");
        assert_eq!(read("<script> one.<p>Why?<script>run()</script>", Html), "<script> one.|Why?");
        assert_eq!(read("Why?<a href=\"https://a.exa", Html), "Why?");
    }

    #[test]
    fn only_the_title_of_an_html_post_has_entities() {
        let title = "Isn&#39;t <b> &quot;bold&quot; &amp; R&D?";
        assert_eq!(Plain::title(title, Html), "Isn't <b> \"bold\" & R&D?");
        assert_eq!(Plain::title(title, Markdown), title);
    }
}
