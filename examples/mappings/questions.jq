{type: "question", question_id: .id, title, body, body_format: "markdown", created_at},
if .accepted_id then {type: "resolved", question_id: .id, best_answer_id: .accepted_id} else empty end
