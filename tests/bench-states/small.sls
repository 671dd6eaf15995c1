/srv/small:
  file.recurse: [source: salt://small]
