//! Feeds an HTML document's text, tags and links to a [`Reader`].
//!
//! The tokeniser's own emitters copy every string and check it for errors, which takes longer than all the rest.

use std::convert::Infallible;

use html5gum::{Emitter, Error, State, Tokenizer, naive_next_state};

use super::markup::Reader;

pub fn read(html: &str, reader: &mut Reader) {
    let tags = Tags { reader, name: vec![], opens: false, last_opened: vec![], attribute: vec![], href: vec![] };
    let Ok(()) = Tokenizer::new_with_emitter(html, tags).finish();
}

struct Tags<'a> {
    reader: &'a mut Reader,
    name: Vec<u8>,
    opens: bool,
    last_opened: Vec<u8>,
    attribute: Vec<u8>,
    href: Vec<u8>,
}

impl Tags<'_> {
    fn begin(&mut self, opens: bool) {
        self.name.clear();
        self.href.clear();
        self.opens = opens;
    }
}

impl Emitter for Tags<'_> {
    type Token = Infallible;

    fn emit_string(&mut self, text: &[u8]) {
        self.reader.words(text);
    }

    fn init_start_tag(&mut self) {
        self.begin(true);
    }

    fn init_end_tag(&mut self) {
        self.begin(false);
    }

    fn push_tag_name(&mut self, piece: &[u8]) {
        self.name.extend(piece);
    }

    fn init_attribute(&mut self) {
        self.attribute.clear();
    }

    fn push_attribute_name(&mut self, piece: &[u8]) {
        self.attribute.extend(piece);
    }

    fn push_attribute_value(&mut self, piece: &[u8]) {
        if self.attribute == b"href" {
            self.href.extend(piece);
        }
    }

    fn emit_current_tag(&mut self) -> Option<State> {
        self.reader.tag(&self.name, self.opens);
        if !self.href.is_empty() {
            self.reader.links.push(String::from_utf8_lossy(&self.href).into_owned());
        }
        // Inside a script and the like, only its own end tag is a tag.
        let state = naive_next_state(&self.name).filter(|_| self.opens)?;
        self.last_opened.clone_from(&self.name);
        Some(state)
    }

    fn current_is_appropriate_end_tag_token(&mut self) -> bool {
        self.name == self.last_opened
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
