//! The tokens of DDL.

use crate::{Error, ErrorClass, Result};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token<'a> {
    /// A keyword, a plain name or a number.
    Word(&'a str),
    /// A name between backticks.
    Quoted(String),
    Text(String),
    Symbol(char),
    End,
}

/// Reads DDL one token ahead.
pub(super) struct Lexer<'a> {
    source: &'a str,
    /// Where the current token starts and ends.
    span: std::ops::Range<usize>,
    token: Token<'a>,
}

impl<'a> Lexer<'a> {
    pub fn new(source: &'a str) -> Result<Self> {
        let mut lexer = Self { source, span: 0..0, token: Token::End };
        lexer.advance()?;
        Ok(lexer)
    }

    pub fn peek(&self) -> &Token<'a> {
        &self.token
    }

    /// Takes the current token.
    pub fn advance(&mut self) -> Result<Token<'a>> {
        let rest = skip_blanks(&self.source[self.span.end..]);
        let start = self.source.len() - rest.len();
        self.span = start..self.source.len();
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let (token, length) = match rest.chars().next() {
            None => Some((Token::End, 0)),
            Some('`') => quoted(rest).map(|(name, length)| (Token::Quoted(name), length)),
            Some('\'' | '"') => quoted(rest).map(|(text, length)| (Token::Text(text), length)),
            Some(first) if is_word(first) => {
                let length = rest.find(|c| !is_word(c)).unwrap_or(rest.len());
                Some((Token::Word(&rest[..length]), length))
            }
            Some(symbol) => Some((Token::Symbol(symbol), symbol.len_utf8())),
        }
        .ok_or_else(|| self.unexpected("a closing quote"))?;
        self.span.end = start + length;
        Ok(std::mem::replace(&mut self.token, token))
    }

    /// Takes the current token if it is this keyword.
    pub fn eat_word(&mut self, keyword: &str) -> Result<bool> {
        let found = matches!(self.token, Token::Word(word) if word.eq_ignore_ascii_case(keyword));
        self.advance_if(found)
    }

    /// Takes the current token if it is this symbol.
    pub fn eat(&mut self, symbol: char) -> Result<bool> {
        self.advance_if(self.token == Token::Symbol(symbol))
    }

    fn advance_if(&mut self, found: bool) -> Result<bool> {
        if found {
            self.advance()?;
        }
        Ok(found)
    }

    pub fn expect(&mut self, symbol: char) -> Result<()> {
        if self.eat(symbol)? {
            return Ok(());
        }
        Err(self.unexpected(&format!("'{symbol}'")))
    }

    /// The syntax error at the current token.
    pub fn unexpected(&self, expected: &str) -> Error {
        let found = match &self.source[self.span.clone()] {
            "" => "end of input".into(),
            text => format!("'{text:.40}'"),
        };
        let message = format!(
            "Syntax error at or near {found}: expected {expected}, at character {} of the schema.",
            self.source[..self.span.start].chars().count() + 1
        );
        Error::new(ErrorClass::Parse, "PARSE_SYNTAX_ERROR", message)
    }
}

fn skip_blanks(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        if let Some(comment) = text.strip_prefix("--") {
            text = comment.split_once('\n').map_or("", |(_, rest)| rest);
        } else if let Some((_, rest)) = text.strip_prefix("/*").and_then(|c| c.split_once("*/")) {
            text = rest;
        } else {
            return text;
        }
    }
}

/// What stands between the quote that `text` starts with and its partner, and the length of all.
fn quoted(text: &str) -> Option<(String, usize)> {
    let mut chars = text.char_indices().peekable();
    let (_, quote) = chars.next()?;
    let mut content = String::new();
    loop {
        content.push(match chars.next()? {
            (end, c) if c == quote => match chars.next_if(|&(_, next)| next == quote) {
                Some(_) => quote,
                None => return Some((content, end + 1)),
            },
            (_, '\\') if quote != '`' => match chars.next()?.1 {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                other => other,
            },
            (_, c) => c,
        });
    }
}
