from tensorpad.cli import main

main(prog_name="tensorpad")
