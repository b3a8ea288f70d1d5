# Usage: zsh -f complete.zsh SETUP LINE
# Types LINE and a tab in an interactive zsh, and prints the line that results.
zmodload zsh/zpty
zpty shell zsh -fi
zpty -w shell "autoload -U compinit; $1"
zpty -w shell 'show() { print "LINE""<$BUFFER>END" }; zle -N show; bindkey ^T show; print "RE""ADY"'
zpty -r shell screen '*READY*'
zpty -wn shell "$2"$'\t\C-t'
zpty -r shell screen '*LINE<*>END*'
print -rn -- "${${screen##*LINE<}%%>END*}"
zpty -d shell
