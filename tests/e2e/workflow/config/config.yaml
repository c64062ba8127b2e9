title: Größe
factor: 10
