// Tells the server the reader's zone, for the times that it writes itself.
document.cookie = `toolsnode_zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}; path=/; max-age=31536000; samesite=lax`;
