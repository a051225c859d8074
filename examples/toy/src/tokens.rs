//! Cuts the source into words, numbers and signs.

#[derive(Clone, Copy)]
pub struct Token<'a> {
    /// Empty at the end of the source.
    pub text: &'a str,
    pub line: u32,
    pub column: u32,
}

impl Token<'_> {
    pub fn error<T>(self, cause: impl std::fmt::Display) -> Result<T, String> {
        Err(format!("{}:{}: {cause}", self.line, self.column))
    }
}

/// The tokens that are still to come, the next one last.
pub struct Tokens<'a>(Vec<Token<'a>>);

impl<'a> Tokens<'a> {
    pub fn new(source: &'a str) -> Self {
        let mut tokens = Vec::new();
        for (line, text) in (1..).zip(source.trim_start_matches('\u{feff}').lines()) {
            let code = text.split("//").next().unwrap_or(text);
            let mut rest = code.trim_start();
            while let Some(first) = rest.chars().next() {
                let is_in_word =
                    |next: char| next.is_alphanumeric() || next == '_' || (next == '.' && first.is_ascii_digit());
                let length = if is_in_word(first) {
                    rest.find(|next| !is_in_word(next)).unwrap_or(rest.len())
                } else {
                    first.len_utf8()
                };
                tokens.push(Token { text: &rest[..length], line, column: (code.len() - rest.len() + 1) as u32 });
                rest = rest[length..].trim_start();
            }
        }
        tokens.push(Token { text: "", line: source.lines().count() as u32, column: 1 });
        tokens.reverse();
        Self(tokens)
    }

    pub fn peek(&self) -> Token<'a> {
        self.0[self.0.len() - 1]
    }

    pub fn take(&mut self) -> Token<'a> {
        let token = self.peek();
        self.0.truncate((self.0.len() - 1).max(1));
        token
    }

    pub fn accept(&mut self, text: &str) -> bool {
        (self.peek().text == text).then(|| self.take()).is_some()
    }

    pub fn expect(&mut self, text: &str) -> Result<Token<'a>, String> {
        let token = self.take();
        if token.text == text { Ok(token) } else { token.error(format_args!("expected `{text}`")) }
    }

    pub fn name(&mut self) -> Result<Token<'a>, String> {
        let token = self.take();
        if token.text.starts_with(char::is_alphabetic) { Ok(token) } else { token.error("expected a name") }
    }
}
