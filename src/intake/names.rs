//! When two names are the same, and what an unknown one probably meant.

/// What other systems call our fields. These are only ever suggested, since each has other meanings too.
const ELSEWHERE: [(&str, &[&str]); 17] = [
    ("type", &["event", "event_name", "kind", "action"]),
    ("question_id", &["thread_id", "topic_id", "discussion_id", "parent_id", "qid", "post_id", "id"]),
    ("answer_id", &["reply_id", "comment_id", "post_id", "id"]),
    ("best_answer_id", &["answer_id", "accepted_answer_id"]),
    ("id", &["question_id", "thread_id", "topic_id", "answer_id", "post_id", "qid", "uuid"]),
    ("title", &["question", "subject", "headline", "summary"]),
    ("body", &["text", "selftext", "content", "description", "message", "details", "cooked", "raw", "html", "answer"]),
    ("body_format", &["format", "content_type"]),
    ("category", &["subreddit", "forum", "board"]),
    ("tags", &["labels", "keywords"]),
    ("created_at", &["created", "created_utc", "creation_date", "posted_at", "date"]),
    ("occurred_at", &["updated_at", "timestamp", "time", "ts"]),
    ("answers", &["replies", "comments"]),
    ("likes", &["score", "upvotes", "ups", "like_count"]),
    ("label", &["orientation", "class"]),
    ("orientation", &["label"]),
    ("automated", &["bot", "is_bot"]),
];

/// No name of ours is nearly this long, and the distance between longer ones is slow to work out.
const MAX_NAME_BYTES: usize = 40;

fn letters(name: &str) -> impl Iterator<Item = u8> {
    name.bytes().filter(|byte| !matches!(byte, b'_' | b'-' | b' ')).map(|byte| byte.to_ascii_lowercase())
}

/// `answer_id`, `answerId`, `ANSWER-ID` and `Answer id` are one name.
#[inline]
pub fn same(written: &str, name: &str) -> bool {
    // Every field is compared with every name, and most differ at once.
    match (written.as_bytes(), name.as_bytes()) {
        ([first @ b'a'..=b'z', ..], [other @ b'a'..=b'z', ..]) if first != other => false,
        ([.., last @ b'a'..=b'z'], [.., other @ b'a'..=b'z']) if last != other => false,
        _ => written == name || letters(written).eq(letters(name)),
    }
}

/// In lower case, and without what separates its words.
pub fn folded(name: &str) -> String {
    String::from_utf8_lossy(&Vec::from_iter(letters(name))).into_owned()
}

/// Whether `written` is `name` with a slip of the fingers.
pub fn is_near(written: &str, name: &str) -> bool {
    let slips = || strsim::damerau_levenshtein(&folded(written), &folded(name));
    written.len() <= MAX_NAME_BYTES && slips() <= ((name.len() + 1) / 4).min(2)
}

/// Which of `names` was probably meant.
pub fn likely(written: &str, names: &[&'static str]) -> Option<&'static str> {
    let is_synonym = |name: &&str| {
        ELSEWHERE.iter().any(|(ours, others)| ours == name && others.iter().any(|other| same(written, other)))
    };
    // As in `question_title` and `is_accepted`. Too many unrelated names end in `id`.
    let is_ending =
        |name: &&str| *name != "id" && written.len() <= MAX_NAME_BYTES && folded(written).ends_with(&folded(name));
    let names = || names.iter().copied();
    names().find(|name| is_near(written, name)).or_else(|| names().find(is_synonym)).or_else(|| names().find(is_ending))
}
