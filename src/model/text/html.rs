//! Feeds an HTML document's text and tags to a [`Sink`]. The frozen reading of version 1 depends on this too.
//!
//! The tokeniser's own emitters copy every string and check it for errors, which takes longer than all the rest.

use std::convert::Infallible;

use html5gum::{Emitter, Error, State, Tokenizer, naive_next_state};

pub trait Sink {
    /// The tokeniser may hand over a character in pieces.
    fn words(&mut self, words: &[u8]);
    fn tag(&mut self, tag: &Tag);
}

/// A start or end tag, with the attributes that matter.
#[derive(Default)]
pub struct Tag {
    pub name: Vec<u8>,
    pub opens: bool,
    pub href: Vec<u8>,
    pub class: Vec<u8>,
    pub input_type: Vec<u8>,
}

pub fn read(html: &str, sink: &mut impl Sink) {
    let tags = Tags { sink, tag: Tag::default(), last_opened: vec![], attribute: vec![] };
    let Ok(()) = Tokenizer::new_with_emitter(html, tags).finish();
}

struct Tags<'a, S> {
    sink: &'a mut S,
    tag: Tag,
    last_opened: Vec<u8>,
    attribute: Vec<u8>,
}

impl Tag {
    fn begin(&mut self, opens: bool) {
        [&mut self.name, &mut self.href, &mut self.class, &mut self.input_type].into_iter().for_each(Vec::clear);
        self.opens = opens;
    }
}

impl<S: Sink> Emitter for Tags<'_, S> {
    type Token = Infallible;

    fn emit_string(&mut self, text: &[u8]) {
        self.sink.words(text);
    }

    fn init_start_tag(&mut self) {
        self.tag.begin(true);
    }

    fn init_end_tag(&mut self) {
        self.tag.begin(false);
    }

    fn push_tag_name(&mut self, piece: &[u8]) {
        self.tag.name.extend(piece);
    }

    fn init_attribute(&mut self) {
        self.attribute.clear();
    }

    fn push_attribute_name(&mut self, piece: &[u8]) {
        self.attribute.extend(piece);
    }

    fn push_attribute_value(&mut self, piece: &[u8]) {
        match &self.attribute[..] {
            b"href" => self.tag.href.extend(piece),
            b"class" => self.tag.class.extend(piece),
            b"type" => self.tag.input_type.extend(piece),
            _ => {}
        }
    }

    fn emit_current_tag(&mut self) -> Option<State> {
        self.sink.tag(&self.tag);
        // Inside a script and the like, only its own end tag is a tag.
        let state = naive_next_state(&self.tag.name).filter(|_| self.tag.opens)?;
        self.last_opened.clone_from(&self.tag.name);
        Some(state)
    }

    fn current_is_appropriate_end_tag_token(&mut self) -> bool {
        self.tag.name == self.last_opened
    }

    fn should_emit_errors(&mut self) -> bool {
        false
    }

    fn pop_token(&mut self) -> Option<Infallible> {
        None
    }

    fn set_last_start_tag(&mut self, _: Option<&[u8]>) {}
    fn emit_eof(&mut self) {}
    fn emit_error(&mut self, _: Error) {}
    fn set_self_closing(&mut self) {}
    fn init_comment(&mut self) {}
    fn push_comment(&mut self, _: &[u8]) {}
    fn emit_current_comment(&mut self) {}
    fn init_doctype(&mut self) {}
    fn push_doctype_name(&mut self, _: &[u8]) {}
    fn set_doctype_public_identifier(&mut self, _: &[u8]) {}
    fn set_doctype_system_identifier(&mut self, _: &[u8]) {}
    fn push_doctype_public_identifier(&mut self, _: &[u8]) {}
    fn push_doctype_system_identifier(&mut self, _: &[u8]) {}
    fn set_force_quirks(&mut self) {}
    fn emit_current_doctype(&mut self) {}
    fn init_processing_instruction(&mut self) {}
    fn push_processing_instruction_target(&mut self, _: &[u8]) {}
    fn push_processing_instruction_data(&mut self, _: &[u8]) {}
    fn emit_current_processing_instruction(&mut self) {}
}
