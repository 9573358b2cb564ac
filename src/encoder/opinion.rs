//! What the encoder makes of a post.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Opinion {
    /// The probability that the post is subjective, given that it asks something.
    pub p_subjective: f32,
    /// The probability that it asks nothing. An encoder that was never shown such posts gives none.
    pub p_no_question: Option<f32>,
}
