//! What loads do to tables: the corpus, the model, faults, examples and the manual.

mod clients;
