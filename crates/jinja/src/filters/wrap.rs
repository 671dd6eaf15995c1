//! Jinja's `wordwrap`, which breaks lines where Python's `textwrap` does.

use std::collections::VecDeque;

use super::Table;
use crate::error::bail;
use crate::limits::{check_items, check_text};
use crate::methods::split::lines;
use crate::object::Optional;
use crate::{Args, Object, Result};

pub(super) const FILTERS: &Table = &[("wordwrap", word_wrap)];

struct Wrapper {
    width: usize,
    breaks_long_words: bool,
    breaks_on_hyphens: bool,
}

fn word_wrap(value: &Object, args: Args) -> Result<Object> {
    let ([], [width, long_words, newline, hyphens]) =
        args.bind([], ["width", "break_long_words", "wrapstring", "break_on_hyphens"])?;
    let wrapper = Wrapper {
        width: width.count_or(79)?,
        breaks_long_words: long_words.flag_or(true)?,
        breaks_on_hyphens: hyphens.flag_or(true)?,
    };
    if wrapper.width == 0 {
        bail!("the width must be at least 1");
    }
    let (text, newline, mut out) = (value.need_str()?, newline.str_or("\n")?, String::new());
    check_items(text.len()).map_err(|error| error.within("the text is too long"))?;
    for (number, (paragraph, _)) in lines(text).enumerate() {
        out.push_str(if number > 0 { newline } else { "" });
        check_text(out.len())?;
        for (index, line) in wrapper.wrap(&paragraph.chars().collect::<Vec<_>>()).iter().enumerate() {
            out.extend([if index > 0 { newline } else { "" }, line]);
            check_text(out.len())?;
        }
    }
    Ok(out.into())
}

fn is_blank(chunk: &[char]) -> bool {
    chunk.iter().all(char::is_ascii_whitespace)
}

impl Wrapper {
    /// The runs of blanks, and the words or parts of hyphenated words.
    fn chunks<'t>(&self, text: &'t [char]) -> VecDeque<&'t [char]> {
        let is_letter =
            |at: Option<usize>| at.and_then(|at| text.get(at)).is_some_and(|c| c.is_alphabetic() || *c == '_');
        let is_hyphen = |at: Option<usize>| at.and_then(|at| text.get(at)) == Some(&'-');
        // A hyphen parts a word only if two letters, with at most a hyphen between them, stand on each side.
        let has_two_letters = |at: &dyn Fn(usize) -> Option<usize>| {
            is_letter(at(1)) && (is_letter(at(2)) || (is_hyphen(at(2)) && is_letter(at(3))))
        };
        let mut position = 0_usize;
        let same_chunk = |left: &char, right: &char| {
            let at = position;
            position += 1;
            let parts = self.breaks_on_hyphens
                && *left == '-'
                && has_two_letters(&|n| at.checked_sub(n))
                && has_two_letters(&|n| Some(at + n));
            left.is_ascii_whitespace() == right.is_ascii_whitespace() && !parts
        };
        text.chunk_by(same_chunk).collect()
    }

    fn wrap(&self, text: &[char]) -> Vec<String> {
        let (mut chunks, mut wrapped) = (self.chunks(text), Vec::new());
        while !chunks.is_empty() {
            chunks.pop_front_if(|chunk| !wrapped.is_empty() && is_blank(chunk));
            let (mut line, mut room) = (Vec::new(), self.width);
            while let Some(chunk) = chunks.pop_front_if(|chunk| chunk.len() <= room) {
                room -= chunk.len();
                line.push(chunk);
            }
            if let Some(long) =
                chunks.pop_front_if(|chunk| chunk.len() > self.width && (self.breaks_long_words || line.is_empty()))
            {
                let (head, tail) = long.split_at(self.cut(long, room));
                line.push(head);
                if !tail.is_empty() {
                    chunks.push_front(tail);
                }
            }
            line.pop_if(|chunk| is_blank(chunk));
            wrapped.extend((!line.is_empty()).then(|| line.concat().into_iter().collect()));
        }
        wrapped
    }

    /// How much of a word that is longer than any line goes on a line with `room` left.
    fn cut(&self, word: &[char], room: usize) -> usize {
        if !self.breaks_long_words {
            return word.len();
        }
        let hyphen = word[..room].iter().rposition(|c| *c == '-' && self.breaks_on_hyphens);
        hyphen.filter(|at| word[..*at].iter().any(|c| *c != '-')).map_or(room, |at| at + 1)
    }
}
