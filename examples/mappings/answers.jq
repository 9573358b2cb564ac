select(.parent_id == null)
| {type: "answer", question_id, answer_id: .id, body, body_format: "markdown", likes: .score}
