mod communities;
mod heads;
mod platform;
mod quality;
mod retraction;
