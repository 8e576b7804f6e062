"""Where data come from: files, web addresses, object stores, databases, the catalog, UCI and OpenML."""
