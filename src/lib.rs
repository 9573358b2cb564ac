//! Routes community questions: subjective ones to people, objective ones to factual QA.
