//! A safe face for libyaml, the parser and emitter that Salt uses. All of this crate's `unsafe` is here.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_void};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr::{null, null_mut};

use libyaml_rs as sys;

use super::{Error, Mark};

/// What may come before a node's content.
#[derive(Debug, Default)]
pub struct Properties {
    pub anchor: Option<String>,
    pub tag: Option<String>,
}

#[derive(Debug)]
pub enum Event {
    DocumentStart,
    Alias(String),
    Scalar {
        properties: Properties,
        text: String,
        plain: bool,
    },
    SequenceStart(Properties),
    MappingStart(Properties),
    /// The end of a sequence or mapping.
    End,
    StreamEnd,
}

pub struct Parser<'text> {
    /// Boxed because libyaml keeps a pointer to it.
    raw: Box<MaybeUninit<sys::yaml_parser_t>>,
    text: &'text str,
}

impl<'text> Parser<'text> {
    pub fn new(text: &'text str) -> Self {
        let mut raw = Box::new(MaybeUninit::uninit());
        // SAFETY: the parser is initialised before use (which cannot fail: allocation aborts), and `text` outlives it.
        unsafe {
            let _ = sys::yaml_parser_initialize(raw.as_mut_ptr());
            sys::yaml_parser_set_encoding(raw.as_mut_ptr(), sys::YAML_UTF8_ENCODING);
            sys::yaml_parser_set_input_string(raw.as_mut_ptr(), text.as_ptr(), text.len() as u64);
        }
        Self { raw, text }
    }

    pub fn next(&mut self) -> Result<(Event, Mark), Error> {
        loop {
            let mut raw = MaybeUninit::<sys::yaml_event_t>::uninit();
            // SAFETY: a successful parse initialises the event, which is copied from and then freed once.
            let (event, mark) = unsafe {
                if sys::yaml_parser_parse(self.raw.as_mut_ptr(), raw.as_mut_ptr()).fail {
                    return Err(self.error());
                }
                let copied = (copy_event(raw.assume_init_ref()), mark(raw.assume_init_ref().start_mark));
                sys::yaml_event_delete(raw.as_mut_ptr());
                copied
            };
            if let Some(event) = event {
                return Ok((event, mark));
            }
        }
    }

    fn error(&self) -> Error {
        // SAFETY: the parser is initialised, and its messages are null or static C strings.
        let (parser, problem, context) = unsafe {
            let parser = self.raw.assume_init_ref();
            (parser, copy_text(parser.problem.cast()), copy_text(parser.context.cast()))
        };
        let problem = problem.unwrap_or_else(|| "the text is not YAML".into());
        if parser.error == sys::YAML_READER_ERROR {
            // The reader knows only an offset.
            let before = self.text.get(..parser.problem_offset as usize).unwrap_or(self.text);
            let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
            return Mark { line: before.matches('\n').count() + 1, column }.error(problem);
        }
        let place = mark(parser.problem_mark);
        let is_tab =
            || self.text.lines().nth(place.line - 1).and_then(|line| line.chars().nth(place.column - 1)) == Some('\t');
        match context {
            _ if is_tab() => place.error("found a tab, where YAML allows only spaces"),
            Some(context) => place.error(format!("{problem} {context}")),
            None => place.error(problem),
        }
    }
}

impl Drop for Parser<'_> {
    fn drop(&mut self) {
        // SAFETY: initialised in `new`, and never used again.
        unsafe { sys::yaml_parser_delete(self.raw.as_mut_ptr()) }
    }
}

fn mark(raw: sys::yaml_mark_t) -> Mark {
    Mark { line: raw.line as usize + 1, column: raw.column as usize + 1 }
}

/// # Safety
/// `text` is null or points to a C string.
unsafe fn copy_text(text: *const u8) -> Option<String> {
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text.cast::<c_char>()) }.to_string_lossy().into_owned())
}

/// # Safety
/// `raw` comes from the parser and has not been freed.
unsafe fn copy_event(raw: &sys::yaml_event_t) -> Option<Event> {
    // SAFETY: the event's type says which member of the union is set; its strings live as long as it does.
    unsafe {
        let properties = |anchor, tag| Properties { anchor: copy_text(anchor), tag: copy_text(tag) };
        Some(match raw.type_ {
            sys::YAML_STREAM_START_EVENT | sys::YAML_DOCUMENT_END_EVENT => return None,
            sys::YAML_DOCUMENT_START_EVENT => Event::DocumentStart,
            sys::YAML_ALIAS_EVENT => Event::Alias(copy_text(raw.data.alias.anchor).unwrap_or_default()),
            sys::YAML_SCALAR_EVENT => {
                let scalar = raw.data.scalar;
                let bytes = std::slice::from_raw_parts(scalar.value, scalar.length as usize);
                Event::Scalar {
                    properties: properties(scalar.anchor, scalar.tag),
                    text: String::from_utf8_lossy(bytes).into_owned(),
                    plain: scalar.style == sys::YAML_PLAIN_SCALAR_STYLE,
                }
            }
            sys::YAML_SEQUENCE_START_EVENT => {
                Event::SequenceStart(properties(raw.data.sequence_start.anchor, raw.data.sequence_start.tag))
            }
            sys::YAML_MAPPING_START_EVENT => {
                Event::MappingStart(properties(raw.data.mapping_start.anchor, raw.data.mapping_start.tag))
            }
            sys::YAML_SEQUENCE_END_EVENT | sys::YAML_MAPPING_END_EVENT => Event::End,
            _ => Event::StreamEnd,
        })
    }
}

/// One piece of a document to write.
pub enum Piece<'a> {
    /// `plain` says whether the text reads back as the same value without quotes.
    Scalar {
        text: &'a str,
        plain: bool,
    },
    Binary {
        base64: &'a str,
    },
    SequenceStart {
        flow: bool,
    },
    SequenceEnd,
    MappingStart {
        flow: bool,
    },
    MappingEnd,
}

/// Writes one document into a buffer. The emitter fails only on pieces in an impossible order.
pub struct Emitter<'out> {
    raw: Box<MaybeUninit<sys::yaml_emitter_t>>,
    out: PhantomData<&'out mut Vec<u8>>,
}

impl<'out> Emitter<'out> {
    pub fn begin(out: &'out mut Vec<u8>, style: &super::Style) -> Self {
        let mut emitter = Self { raw: Box::new(MaybeUninit::uninit()), out: PhantomData };
        let raw = emitter.raw.as_mut_ptr();
        // SAFETY: the emitter is initialised before use, and `out` stays borrowed for as long as it lives.
        unsafe {
            let _ = sys::yaml_emitter_initialize(raw);
            sys::yaml_emitter_set_output(raw, append, std::ptr::from_mut(out).cast());
            sys::yaml_emitter_set_unicode(raw, style.allow_unicode);
            sys::yaml_emitter_set_indent(raw, style.indent.into());
            sys::yaml_emitter_set_width(raw, style.width);
            emitter.emit(|event| sys::yaml_stream_start_event_initialize(event, sys::YAML_UTF8_ENCODING).ok);
            emitter.emit(|event| {
                sys::yaml_document_start_event_initialize(event, null_mut(), null_mut(), null_mut(), true).ok
            });
        }
        emitter
    }

    pub fn write(&mut self, piece: Piece<'_>) {
        let length = |text: &str| i32::try_from(text.len()).unwrap_or(i32::MAX);
        // SAFETY: each call initialises the event from its own copy of the text, of which it reads `length` bytes.
        unsafe {
            self.emit(|event| match piece {
                Piece::Scalar { text, plain } => {
                    let style = sys::YAML_PLAIN_SCALAR_STYLE;
                    sys::yaml_scalar_event_initialize(
                        event,
                        null(),
                        null(),
                        text.as_ptr(),
                        length(text),
                        plain,
                        true,
                        style,
                    )
                    .ok
                }
                Piece::Binary { base64: text } => {
                    let (tag, style) = (c"tag:yaml.org,2002:binary".as_ptr().cast(), sys::YAML_LITERAL_SCALAR_STYLE);
                    sys::yaml_scalar_event_initialize(
                        event,
                        null(),
                        tag,
                        text.as_ptr(),
                        length(text),
                        false,
                        false,
                        style,
                    )
                    .ok
                }
                Piece::SequenceStart { flow } => {
                    let style = if flow { sys::YAML_FLOW_SEQUENCE_STYLE } else { sys::YAML_BLOCK_SEQUENCE_STYLE };
                    sys::yaml_sequence_start_event_initialize(event, null(), null(), true, style).ok
                }
                Piece::MappingStart { flow } => {
                    let style = if flow { sys::YAML_FLOW_MAPPING_STYLE } else { sys::YAML_BLOCK_MAPPING_STYLE };
                    sys::yaml_mapping_start_event_initialize(event, null(), null(), true, style).ok
                }
                Piece::SequenceEnd => sys::yaml_sequence_end_event_initialize(event).ok,
                Piece::MappingEnd => sys::yaml_mapping_end_event_initialize(event).ok,
            });
        }
    }

    pub fn finish(mut self) {
        // SAFETY: both calls initialise the event.
        unsafe {
            self.emit(|event| sys::yaml_document_end_event_initialize(event, true).ok);
            self.emit(|event| sys::yaml_stream_end_event_initialize(event).ok);
        }
    }

    /// # Safety
    /// When `initialise` returns true, it has initialised the event.
    unsafe fn emit(&mut self, initialise: impl FnOnce(*mut sys::yaml_event_t) -> bool) {
        let mut event = MaybeUninit::uninit();
        if initialise(event.as_mut_ptr()) {
            // SAFETY: the event is initialised, and the emitter takes it over.
            let _ = unsafe { sys::yaml_emitter_emit(self.raw.as_mut_ptr(), event.as_mut_ptr()) };
        }
    }
}

impl Drop for Emitter<'_> {
    fn drop(&mut self) {
        // SAFETY: initialised in `begin`, and never used again.
        unsafe { sys::yaml_emitter_delete(self.raw.as_mut_ptr()) }
    }
}

/// # Safety
/// `out` is the buffer given to [`Emitter::begin`], and `bytes` points to `length` bytes.
unsafe fn append(out: *mut c_void, bytes: *mut u8, length: u64) -> i32 {
    // SAFETY: the caller's promise.
    unsafe { (*out.cast::<Vec<u8>>()).extend_from_slice(std::slice::from_raw_parts(bytes, length as usize)) };
    1
}
