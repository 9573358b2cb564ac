"""What sections share: options, tables, inputs, and the one way to start a broker and a job."""
