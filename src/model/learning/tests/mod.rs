mod platform;
mod quality;
mod retraction;
