//! How a source spells its code, without its comments and blank lines.
//!
//! Some warnings depend on more than the preprocessed text: on what came from a macro, and on what shares a line.

use crate::Digest;
use crate::hlsl::{Token, TokenKind, directive_tokens, tokens};

#[derive(Debug)]
pub(crate) struct Spelling {
    directives: Digest,
    /// The code between one conditional directive and the next, with the line on which it starts.
    blocks: Vec<(usize, Digest)>,
    has_line_directive: bool,
}

/// Writes tokens down with what separates them: nothing, a space, or a line break and an indent.
#[derive(Default)]
struct Transcript {
    written: String,
    /// Where the last token ended in the source.
    end: usize,
}

impl Transcript {
    fn add(&mut self, source: &str, token: Token) {
        let gap = &source[self.end..token.start];
        match gap.rfind('\n') {
            Some(line_break) => {
                self.written.push('\n');
                self.written.extend(std::iter::repeat_n(' ', gap.len() - line_break - 1));
            }
            None if self.written.is_empty() => self.written.push('\n'),
            None if !gap.is_empty() => self.written.push(' '),
            None => {}
        }
        self.written += token.text;
        self.end = token.range().end;
    }

    fn take_digest(&mut self) -> Digest {
        Digest::of(std::mem::take(&mut self.written).as_bytes())
    }
}

impl Spelling {
    pub(crate) fn of(text: &str) -> Self {
        let (mut code, mut directives) = (Transcript::default(), Transcript::default());
        let (mut blocks, mut has_line_directive) = (Vec::new(), false);
        let (mut block_line, mut block_start) = (1, 0);
        for token in tokens(text) {
            if token.kind != TokenKind::Directive {
                code.add(text, token);
                continue;
            }
            directives.end = token.start;
            directives.written.push('#');
            for part in directive_tokens(text, token) {
                directives.add(text, part);
            }
            let Some(name) = directive_tokens(text, token).next() else { continue };
            has_line_directive |= name.spelling() == "line" || name.kind == TokenKind::Number;
            if ["if", "ifdef", "ifndef", "elif", "else", "endif"].contains(&&*name.spelling()) {
                blocks.push((block_line, code.take_digest()));
                block_line += text[block_start..token.start].matches('\n').count();
                block_start = token.start;
            }
        }
        blocks.push((block_line, code.take_digest()));
        Self { directives: directives.take_digest(), blocks, has_line_directive }
    }

    pub(crate) fn has_line_directive(&self) -> bool {
        self.has_line_directive
    }

    /// The hash of all directives, and of the blocks that hold one of these lines. `None` stands for every line.
    pub(crate) fn digest(&self, used_lines: Option<&[usize]>) -> Digest {
        let mut is_used = vec![used_lines.is_none(); self.blocks.len()];
        for line in used_lines.unwrap_or_default() {
            is_used[self.blocks.partition_point(|(start, _)| start <= line).saturating_sub(1)] = true;
        }
        let used = self.blocks.iter().zip(is_used).map(|((_, digest), is_used)| is_used.then_some(digest));
        Digest::of_value(&(self.directives, used.collect::<Vec<_>>()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_blank_lines_and_skipped_blocks_do_not_count() {
        let text = "#define A 1\n#if B\nskipped\n#endif\nif (x) LOG(1);\n";
        let is_same_after = |from: &str, to: &str| {
            let [before, after] = [text.into(), text.replace(from, to)].map(|text: String| {
                let last_line = text.lines().count();
                Spelling::of(&text).digest(Some(&[last_line]))
            });
            before == after
        };
        assert!(is_same_after("A 1", "A 1 // why") && is_same_after("skipped", "other"));
        assert!(is_same_after("#endif", "#endif\n\n/* a\nb */"));
        assert!(
            !is_same_after("LOG(1)", "") && !is_same_after(" LOG", "\nLOG") && !is_same_after("A 1", "A 2")
        );
    }
}
