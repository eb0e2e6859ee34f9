from nephila.cli import main

main()
