CREATE TABLE questions (
  id bigint PRIMARY KEY,
  title text NOT NULL,
  body text,
  accepted_id bigint,
  created_at timestamptz NOT NULL DEFAULT now()
);
CREATE TABLE answers (
  id bigint PRIMARY KEY,
  question_id bigint NOT NULL,
  parent_id bigint,
  body text NOT NULL,
  score integer NOT NULL DEFAULT 0
);
ALTER TABLE questions REPLICA IDENTITY FULL;
ALTER TABLE answers REPLICA IDENTITY FULL;
