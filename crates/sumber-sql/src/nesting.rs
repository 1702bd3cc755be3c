//! The limits on a statement's depth, checked on its tokens before any tree is built.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};
use sumber::{Error, Result};

/// How deeply expressions and queries may nest.
pub const MAX_NESTING: usize = 256;

/// How many operators, joins or set operations may be chained, as in `a OR b OR c`.
pub const MAX_CHAIN: usize = 4096;

pub(crate) fn too_deep() -> Error {
    Error::past_limit("The nesting of this SQL", format_args!("{MAX_NESTING} levels"))
}

pub(crate) fn too_long() -> Error {
    Error::past_limit("A chain in this SQL", format_args!("{MAX_CHAIN} operators"))
}

/// What has been seen between a pair of brackets.
#[derive(Default)]
struct Group {
    /// Set operations and joins, which chain across commas.
    relations: usize,
    /// The operators of the current item of a list.
    operators: usize,
    /// The deepest group in the current item.
    inner: usize,
    /// The deepest finished item.
    deepest: usize,
}

impl Group {
    fn depth(&self) -> usize {
        self.relations + self.deepest.max(self.operators + self.inner)
    }
}

/// The parser builds a chain in a loop, unseen by its own limit, and dropping it recurses.
pub(crate) fn check(tokens: &[TokenWithSpan]) -> Result<()> {
    use Keyword::*;
    let (mut outer, mut group) = (Vec::new(), Group::default());
    for TokenWithSpan { token, .. } in tokens {
        let keyword = if let Token::Word(word) = token { word.keyword } else { NoKeyword };
        match (token, keyword) {
            (Token::LParen | Token::LBracket, _) | (_, CASE) => {
                outer.push(std::mem::take(&mut group));
            }
            (Token::RParen | Token::RBracket, _) | (_, END) => {
                if let Some(parent) = outer.pop() {
                    let closed = std::mem::replace(&mut group, parent);
                    group.inner = group.inner.max(closed.depth());
                }
            }
            (Token::Comma, _) | (_, WHEN | THEN | SELECT) => {
                group.deepest = group.deepest.max(group.operators + group.inner);
                (group.operators, group.inner) = (0, 0);
            }
            (_, UNION | EXCEPT | INTERSECT | MINUS | JOIN | PIVOT | UNPIVOT) => {
                group.relations += 1
            }
            (_, AND | OR | IS | IN | LIKE | ILIKE | RLIKE | REGEXP) => group.operators += 1,
            (Token::Word(word), _) => {
                group.operators += usize::from(word.value.eq_ignore_ascii_case("div"));
            }
            (Token::Number(..) | Token::SingleQuotedString(_) | Token::Placeholder(_), _) => {}
            _ => group.operators += 1,
        }
        if outer.len() > MAX_NESTING {
            return Err(too_deep());
        }
        if group.depth() > MAX_CHAIN {
            return Err(too_long());
        }
    }
    Ok(())
}
