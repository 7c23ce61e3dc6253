//! The modules and their examples, applied by OpenTofu with the real AWS provider.

mod grant;
mod release;
mod stack;
mod workspace;
