//! Finds loops whose body is a bare `;`. DXC goes by the indentation of the next line to warn of them.

use memchr::memmem;

use super::tokens::{is_word_byte, tokens};

pub(crate) fn has_empty_loop(code: &str) -> bool {
    let count_empty =
        |keyword| after_each(code, keyword).filter(|rest| is_empty_after_brackets(rest)).count();
    // Each `do` ends in a `while (…);` that is no loop of its own.
    let empty_whiles = count_empty("while");
    count_empty("for") > 0 || empty_whiles > 0 && empty_whiles > after_each(code, "do").count()
}

/// The rest of the code after each use of a keyword.
fn after_each<'a>(code: &'a str, keyword: &'a str) -> impl Iterator<Item = &'a str> {
    memmem::find_iter(code.as_bytes(), keyword).filter_map(move |start| {
        let (before, rest) = (&code[..start], &code[start + keyword.len()..]);
        let mut neighbours = before.bytes().next_back().into_iter().chain(rest.bytes().next());
        (!neighbours.any(is_word_byte)).then_some(rest)
    })
}

fn is_empty_after_brackets(rest: &str) -> bool {
    let mut following = tokens(rest);
    if following.next().is_none_or(|token| token.text != "(") {
        return false;
    }
    following.skip_group(b'(', b')');
    following.next().is_some_and(|token| token.text == ";")
}

#[cfg(test)]
#[test]
fn the_end_of_a_do_loop_is_no_empty_loop() {
    let texts = ["for (;f(););", "{} while (a) ;", "do {} while (a);", "before(a); for (;;) {}"];
    assert_eq!(texts.map(has_empty_loop), [true, true, false, false]);
}
