asyncapi: 3.0.0
info:
  title: askroute
  version: 0.1.0
  description: >-
    A Q&A platform publishes what happens to its threads, and askroute says where each question should go.
    Topic names are the defaults. askroute writes in transactions, so readers must set isolation.level to read_committed.
  license:
    name: MIT OR Apache-2.0
defaultContentType: application/json

servers:
  local:
    host: 127.0.0.1:9092
    protocol: kafka

channels:
  questions:
    address: askroute.questions
    description: Events. Any type is accepted on either input topic.
    messages:
      event: { $ref: "#/components/messages/event" }
  answers:
    address: askroute.answers
    description: Events. Any type is accepted on either input topic.
    messages:
      event: { $ref: "#/components/messages/event" }
  decisions:
    address: askroute.decisions
    description: Every revision of every decision.
    messages:
      decision: { $ref: "#/components/messages/decision" }
  users:
    address: askroute.route.users
    description: Questions for people to answer.
    messages:
      work: { $ref: "#/components/messages/work" }
  factualQa:
    address: askroute.route.factual-qa
    description: Questions for a factual QA system to answer.
    messages:
      work: { $ref: "#/components/messages/work" }
  withdrawn:
    address: askroute.route.withdrawn
    description: Route records that no longer stand.
    messages:
      withdrawal: { $ref: "#/components/messages/withdrawal" }
  review:
    address: askroute.review
    description: Uncertain questions, for a stronger model or a moderator.
    messages:
      work: { $ref: "#/components/messages/work" }
  deadLetters:
    address: askroute.dead-letters
    description: Records that were refused.
    messages:
      deadLetter: { $ref: "#/components/messages/deadLetter" }

# From askroute's side: what it receives, a platform sends.
operations:
  receiveQuestions: { action: receive, channel: { $ref: "#/channels/questions" } }
  receiveAnswers: { action: receive, channel: { $ref: "#/channels/answers" } }
  sendDecisions: { action: send, channel: { $ref: "#/channels/decisions" } }
  routeToUsers: { action: send, channel: { $ref: "#/channels/users" } }
  routeToFactualQa: { action: send, channel: { $ref: "#/channels/factualQa" } }
  withdraw: { action: send, channel: { $ref: "#/channels/withdrawn" } }
  askForReview: { action: send, channel: { $ref: "#/channels/review" } }
  sendDeadLetters: { action: send, channel: { $ref: "#/channels/deadLetters" } }

components:
  messages:
    event:
      summary: One change to a thread.
      payload: { $ref: event.json }
      traits: [{ $ref: "#/components/messageTraits/ofQuestion" }]
      examples:
        - payload: { type: question, question_id: q1, title: "Which tent would you take to Iceland?" }
        - payload: { type: answer, question_id: q1, answer_id: a1, body: "I trust my tunnel tent.", likes: 2 }
        - payload: { type: resolved, question_id: q1, best_answer_id: a1 }
    decision:
      summary: One revision of where a question should go.
      payload: { $ref: decision.json }
      traits: [{ $ref: "#/components/messageTraits/ofQuestion" }]
    work:
      summary: A decision, with the question to act on.
      payload: { $ref: work.json }
      traits: [{ $ref: "#/components/messageTraits/ofQuestion" }]
    withdrawal:
      summary: Names a route record that no longer stands.
      payload: { $ref: withdrawal.json }
      traits: [{ $ref: "#/components/messageTraits/ofQuestion" }]
    deadLetter:
      summary: The refused record's own bytes, or null in a replay's marker.
      contentType: application/octet-stream
      payload: { type: string, format: binary }
      headers:
        type: object
        properties:
          reason: { type: string, description: "The cause, a colon and the detail." }
          topic: { type: string }
          partition: { type: string }
          offset: { type: string }
          askroute-published-at: { type: string, description: "The record's timestamp, in epoch milliseconds." }
          truncated-from: { type: string, description: The full size of a value that did not fit. }
          askroute-replayed-to: { type: string, description: "In a marker, the offset below which all were replayed." }
  messageTraits:
    ofQuestion:
      bindings:
        kafka:
          key: { type: string, description: The question id. }
      headers:
        type: object
        properties:
          traceparent: { type: string, description: W3C trace context. It passes from an event to its decisions. }
          tracestate: { type: string }
