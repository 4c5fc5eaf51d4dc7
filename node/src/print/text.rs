//! Users' text, made safe for a terminal.

/// Whether a terminal would act on the character: move the cursor, begin an escape sequence, or reorder the line.
pub fn is_control(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells out every control character, as `\n` or `\u{1b}`.
pub fn one_line(text: &str) -> String {
    escape(text, &[])
}

/// Like [`one_line`], but line ends and tabs keep their effect.
pub fn lines(text: &str) -> String {
    escape(&text.replace("\r\n", "\n"), &['\n', '\t'])
}

fn escape(text: &str, kept: &[char]) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if is_control(character) && !kept.contains(&character) {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}
