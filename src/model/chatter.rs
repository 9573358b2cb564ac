//! Replies that only thank, greet, agree or wait along. They say nothing about what was asked, so they are no evidence.

use std::sync::LazyLock;

use foldhash::HashSet;

/// A longer reply is taken to have something to say, which also keeps this check cheap.
const MAX_BYTES: usize = 160;

/// Chatter has one of these, and nothing but these and [`FILLERS`].
const MARKERS: &str = "thanks thank thx ty cheers appreciated appreciate welcome hi hello hey bump bumping following \
    subscribed subscribing watching same too also ditto update updates news lol lmao haha hahaha wow congrats \
    congratulations luck question post topic thread sharing interested wondering curious";

const FILLERS: &str = "a about advance again all am an and any anyone as asking awesome be best can community cool d \
    did else everyone exact exactly facing folks for forum get getting good got great guys had happening has have \
    having help helped helpful helps here hope how i in interesting is issue it just know like ll lot love m many me \
    much my nice now of oh ok okay on one please problem really s see seeing so solution still that the there thing \
    this to try us very was we well what will with would yeah yet you your";

static WORDS: LazyLock<[HashSet<&str>; 2]> =
    LazyLock::new(|| [MARKERS, FILLERS].map(|list| list.split_whitespace().collect()));

/// Takes an answer's plain text. Only English chatter is known, and `+1`.
pub fn is_chatter(text: &str) -> bool {
    if text.len() > MAX_BYTES {
        return false;
    }
    let (text, [markers, fillers]) = (text.to_lowercase().replace("+1", " ditto "), &*WORDS);
    let words = || text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
    words().all(|word| markers.contains(word) || fillers.contains(word)) && words().any(|word| markers.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thanks_and_waiting_are_chatter_and_short_answers_are_not() {
        for text in ["+1", "Thanks a lot! :)", "Same problem here, any update?", "I'd love to know this too.", "Bump"] {
            assert!(is_chatter(text), "{text}");
        }
        for text in ["", "Yes.", "I love it.", "42", "Update the driver.", "Thanks, it was the fuse.", "谢谢，是保险丝"]
        {
            assert!(!is_chatter(text), "{text}");
        }
    }
}
